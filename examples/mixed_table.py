"""Fit a table of numbers, categories and missing values, save the model, and use it on new rows."""

import numpy as np
import pandas as pd

from mdlbench import SoftN, load

# Simulated travellers: commuters make short trips by train, and tourists long ones by coach.
random = np.random.default_rng(0)
is_commuter = random.random(600) < 0.6
trips = pd.DataFrame(
    {
        "minutes": np.where(is_commuter, random.normal(30, 6, 600), random.normal(120, 25, 600)),
        "bags": random.poisson(np.where(is_commuter, 0.3, 2.0)),
        "vehicle": np.where(
            is_commuter,
            random.choice(["train", "tram"], 600, p=[0.8, 0.2]),
            random.choice(["coach", "train"], 600, p=[0.8, 0.2]),
        ),
    }
)
trips = trips.mask(random.random(trips.shape) < 0.1)  # a tenth of the values go missing

# The families of the columns that the dict leaves out are inferred.
SoftN(2, family={"bags": "poisson"}, random_state=0).fit(trips).save("trips.npz")

model = load("trips.npz")
print(model.families_)
print(model.probabilities_["vehicle"].round(2))

new_trips = pd.DataFrame({"minutes": [25, np.nan], "bags": [0, 3], "vehicle": [None, "coach"]})
completed = model.impute(new_trips)
print(completed)
