"""Simulated tables in the shapes of the teaching examples, and the scikit-learn loop to compare with."""

from collections import Counter

import numpy as np
from sklearn.linear_model import ElasticNet

STRENGTHS = (0.1, 0.5, 1.0, 10.0)
L1_RATIOS = tuple(ratio / 10 for ratio in range(1, 11))
SKLEARN_UNITS = {"family": "gaussian(link=identity)", "standardize": False}


def grid_search_table(noise=12.0, seed=0):
    """900 rows and 21 correlated columns of unequal spread, six of which matter."""
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(900, 21)) + 0.7 * rng.normal(size=(900, 1))) * rng.uniform(0.5, 3, 21)
    return x, 50 + x[:, :6] @ [2.0, -1.5, 1.0, 0.8, -0.5, 0.3] + noise * rng.normal(size=900)


def sklearn_votes(x, y, foldids, **settings):
    """Wins by (l1_ratio, strength), each scored by the mean of its folds' RMSEs."""

    def rmse(ratio, strength, held):
        model = ElasticNet(alpha=strength, l1_ratio=ratio, **settings).fit(x[~held], y[~held])
        return np.sqrt(np.mean((y[held] - model.predict(x[held])) ** 2))

    grid, votes = [(ratio, strength) for ratio in L1_RATIOS for strength in STRENGTHS], Counter()
    for foldid in foldids:
        scores = [np.mean([rmse(*pair, foldid == fold) for fold in np.unique(foldid)]) for pair in grid]
        votes[grid[np.argmin(scores)]] += 1
    return dict(votes)


def votes_of(search):
    return {(alpha, lambda_): wins for alpha, lambda_, wins in search.votes.itertuples(index=False)}
