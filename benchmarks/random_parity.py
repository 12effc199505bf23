"""Seeded random problems over all families and arguments, on both engines, with each disagreement's cause.

Run from the repository's root: python -m benchmarks.random_parity [COUNT]
It fails if a disagreement has none of the known causes.
"""

import argparse
import sys
import warnings
from collections import defaultdict

import numpy as np

import glmnet_bridge as gb
from glmnet_bridge.tuning.optimality import optimality
from tests.parity import TIGHT, compare
from tests.random_problems import random_problem

UNEXPLAINED = "Unexplained"


def attempt(seed, engine, **changes):
    """The CV fit or the error, and the warnings as one text."""
    x, y, options = random_problem(seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = gb.cv_glmnet(x, y, engine=engine, **{**options, **TIGHT, **changes})
        except gb.GlmnetError as error:
            result = error
    return result, " ".join(str(warning.message) for warning in caught)


def agrees(seed, **changes):
    (ours, _), (theirs, _) = attempt(seed, "python", **changes), attempt(seed, "r", **changes)
    return isinstance(ours, gb.CVFit) and isinstance(theirs, gb.CVFit) and not compare(ours, theirs)


def verdict(seed):
    """Each cause is shown by removing it and finding agreement, or by the optimality conditions."""
    (ours, our_warnings), (theirs, their_warnings) = attempt(seed, "python"), attempt(seed, "r")
    options = random_problem(seed)[2]
    if isinstance(ours, Exception):
        return "Both refuse the problem" if type(ours) is type(theirs) else UNEXPLAINED
    if not isinstance(theirs, Exception) and not compare(ours, theirs):
        return "Agree"
    if "converge" in our_warnings or np.nanmax(optimality(ours.glmnet_fit)["residual"]) > 1e-5:
        return UNEXPLAINED
    if isinstance(theirs, Exception) or "converge" in their_warnings:
        return "R fails or says that it has not converged; the Python path is optimal"
    if "pmax" in their_warnings and agrees(seed, pmax=10**6, thresh=1e-20, maxit=10**7):
        return "R's pmax counts columns that enter only in passing; they agree without pmax"
    if options["type_measure"] in ("class", "auc", "C") and agrees(seed, type_measure="deviance"):
        return "Rounding breaks a tie in a rank or a class; they agree by deviance"
    if agrees(seed, thresh=1e-20, maxit=10**7):
        return "R is not yet within tolerance at 1e-14; they agree at 1e-20"
    if "lambdas" not in options and agrees(seed, lambdas=ours.lambdas, alignment="lambda", thresh=1e-20):
        return "R's rough null model shifts a fold's grid; they agree on given lambdas"
    if options.get("relax") and agrees(seed, relax=False):
        return "An unpenalised refit has no unique or no finite optimum; they agree without relax"
    return UNEXPLAINED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=2000)
    seeds = defaultdict(list)
    for seed in range(parser.parse_args().count):
        seeds[verdict(seed)].append(seed)
    print("| outcome | problems | first seeds |\n|---|--:|---|")
    for outcome, found in sorted(seeds.items(), key=lambda item: -len(item[1])):
        print(f"| {outcome} | {len(found):,} | {', '.join(map(str, found[:5]))} |")
    sys.exit(UNEXPLAINED in seeds)


if __name__ == "__main__":
    main()
