"""A repeated grid search, against a plain scikit-learn loop on the same folds.

Run from the repository's root: python -m benchmarks.repeats [REPEATS]

The table is simulated: 900 rows and 21 columns, with 40 candidates and 10 folds. Both sides run warm, on one
thread and at their default tolerances. The script fails if the votes differ.
"""

import argparse
import sys
import time

from threadpoolctl import threadpool_limits

import glmnet_bridge as gb
from tests.tuning import simulations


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
        ours, theirs = middle - start, time.perf_counter() - middle
    print(search.votes.to_string(index=False))
    print(f"{repeats} repeats: {ours:.3f} s, scikit-learn {theirs:.1f} s, {theirs / ours:.0f} times faster")
    if votes != expected:
        sys.exit(f"The votes differ. scikit-learn's are {expected}.")


if __name__ == "__main__":
    main()
