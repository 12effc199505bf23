"""A repeated grid search, against a plain scikit-learn loop on the same folds.

Run from the repository's root: python -m benchmarks.repeats [REPEATS]

The table is simulated: 900 rows and 21 columns, with 40 candidates and 10 folds. Both sides run warm, on one
thread and at their default tolerances. The script fails if the votes differ.
"""

import argparse
import sys
import time
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import PredefinedSplit, cross_val_score
from threadpoolctl import threadpool_limits

import glmnet_bridge as gb
from tests.tuning import simulations


def cross_val_score_loop(x, y, foldids) -> None:
    for foldid, ratio, strength in product(foldids, simulations.L1_RATIOS, simulations.STRENGTHS):
        model = ElasticNet(alpha=strength, l1_ratio=ratio)
        cross_val_score(model, x, y, cv=PredefinedSplit(foldid), scoring="neg_root_mean_squared_error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repeats", nargs="?", type=int, default=100)
    repeats = parser.parse_args().repeats
    x, y = simulations.grid_search_table()
    grid = {"alphas": simulations.L1_RATIOS, "lambdas": simulations.STRENGTHS, **simulations.SKLEARN_UNITS}
    grid |= {"type_measure": "rmse", "seed": 1, "engine": "python"}
    run = partial(gb.repeated_sweep, x, y, repeats=repeats, **grid)
    search, expected, totals = run(), Counter(), np.zeros(3)
    simulations.sklearn_votes(x, y, search.foldids[:1])
    # A shared machine's speed drifts, so our whole search is timed beside each tenth of the loops.
    parts = np.array_split(search.foldids, min(repeats, 10))
    with threadpool_limits(1):
        for foldids in parts:
            marks = [time.perf_counter()]
            votes = simulations.votes_of(run())
            marks.append(time.perf_counter())
            expected.update(simulations.sklearn_votes(x, y, foldids))
            marks.append(time.perf_counter())
            cross_val_score_loop(x, y, foldids)
            totals += np.diff([*marks, time.perf_counter()])
    ours = totals[0] / len(parts)
    print(search.votes.to_string(index=False))
    print(f"{repeats} repeats: {ours:.3f} s, the mean of {len(parts)} runs")
    for name, seconds in zip(("fit and predict", "cross_val_score"), totals[1:], strict=True):
        print(f"scikit-learn, a loop of {name}: {seconds:.1f} s, {seconds / ours:.0f} times as long")
    if votes != expected:
        sys.exit(f"The votes differ. scikit-learn's are {expected}.")


if __name__ == "__main__":
    main()
