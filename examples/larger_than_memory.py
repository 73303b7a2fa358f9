"""Fit rows that arrive in batches, so that the whole table is never in memory."""

import numpy as np

from mdlbench import SoftN

centres = np.array([[0.0, 0.0], [6.0, 0.0], [0.0, 6.0]])


def make_batches():
    """Stand in for reading files. Every call yields the same 300,000 rows."""
    random = np.random.default_rng(0)
    for _ in range(30):
        clusters = random.choice(3, size=10_000, p=[0.5, 0.3, 0.2])
        yield random.normal(centres[clusters])


# If the rows can be read several times, fit_batches makes passes over them until it converges.
converged = SoftN((3, 1), random_state=0).fit_batches(make_batches)
print(f"Means after {converged.n_iter_} passes:\n{converged.means_.round(2)}")

# If they come only once, partial_fit takes one step for each batch.
online = SoftN((3, 1), random_state=0)
for batch in make_batches():
    online.partial_fit(batch)
print(f"Means after one online pass:\n{online.means_.round(2)}")
