"""Simulated watercraft policies, for the demo and the manual."""

import numpy as np
import pandas as pd


def simulate_watercraft(rows: int = 2500, seed: int = 1) -> pd.DataFrame:
    """Made-up policies with their repair cost in the 12 months after renewal.

    `boat_age`, `coverage` and `prior_cost` are known at renewal. `repair_reported` is not: it says whether
    there was a repair in those 12 months.
    """
    rng = np.random.default_rng(seed)
    age, coverage = rng.integers(0, 31, rows), rng.choice(3, rows, p=[0.4, 0.4, 0.2])
    wear = rng.normal(size=rows)
    prior = np.round((rng.random(rows) < 0.6) * rng.gamma(4, 40 * np.exp(0.35 * wear)), 2)
    repaired = rng.logistic(size=rows) < -0.2 + 0.07 * age + 0.5 * wear
    size = (90 + 6 * age + 45 * coverage) * np.exp(0.2 * wear)
    return pd.DataFrame(
        {
            "policy_id": np.arange(1, rows + 1),
            "boat_age": age,
            "coverage": np.array(["basic", "standard", "premium"])[coverage],
            "prior_cost": prior,
            "repair_reported": repaired.astype(int),
            "repair_cost": np.round(repaired * rng.gamma(12, size / 12), 2),
        }
    )
