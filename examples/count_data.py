"""Model counts with Poisson cells, and choose the number of cells by BIC."""

import numpy as np
import pandas as pd

from mdlbench import SoftN

# Three kinds of simulated customer, each with its own rates of visits, orders and returns.
true_rates = np.array([[2.0, 0.5, 0.1], [12.0, 2.0, 0.3], [25.0, 10.0, 3.0]])
random = np.random.default_rng(0)
kinds = random.choice(3, size=1500, p=[0.5, 0.3, 0.2])
counts = pd.DataFrame(random.poisson(true_rates[kinds]), columns=["visits", "orders", "returns"])

# Counts must be declared: without `family`, numbers are modelled as Gaussian.
candidates = [SoftN(cells, family="poisson", random_state=0).fit(counts) for cells in (1, 2, 3, 4)]
model = min(candidates, key=lambda candidate: candidate.bic(counts))

# The mean of a Poisson cell is its rate. The largest cell comes first.
print(pd.DataFrame(model.means_, columns=counts.columns).assign(weight=model.weights_).round(2))

new_counts, _ = model.sample(5, random_state=0)
print(new_counts)
