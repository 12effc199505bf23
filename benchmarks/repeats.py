"""A repeated grid search, against a plain scikit-learn loop on the same folds.

Run from the repository's root: python -m benchmarks.repeats [REPEATS]

The table is simulated: 900 rows and 21 columns, with 40 candidates and 10 folds. Both sides run warm, on one
thread and at their default tolerances. The script fails if the votes differ.
"""

import argparse
import sys
import time
from itertools import product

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
    simulations.sklearn_votes(x, y, gb.repeated_sweep(x, y, repeats=1, **grid).foldids)
    with threadpool_limits(1):
        start = time.perf_counter()
        search = gb.repeated_sweep(x, y, repeats=repeats, **grid)
        votes = simulations.votes_of(search)
        middle = time.perf_counter()
        expected = simulations.sklearn_votes(x, y, search.foldids)
        end = time.perf_counter()
        cross_val_score_loop(x, y, search.foldids)
        loops = {"fit and predict": end - middle, "cross_val_score": time.perf_counter() - end}
    print(search.votes.to_string(index=False))
    print(f"{repeats} repeats: {middle - start:.3f} s")
    for name, seconds in loops.items():
        print(
            f"scikit-learn, a loop of {name}: {seconds:.1f} s, {seconds / (middle - start):.0f} times as long"
        )
    if votes != expected:
        sys.exit(f"The votes differ. scikit-learn's are {expected}.")


if __name__ == "__main__":
    main()
