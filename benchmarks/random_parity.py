"""Seeded random problems over all families and arguments, on both engines, with each disagreement's cause.

Run from the repository's root: python -m benchmarks.random_parity [COUNT]
It fails if a disagreement has none of the known causes.
"""

import argparse
import os
import signal
import sys
import threading
import time
import warnings
from collections import defaultdict

import glmnet_bridge as gb
from glmnet_bridge.tuning.optimality import optimality
from tests.parity import TIGHT, compare, grid_tolerance
from tests.random_problems import random_problem

UNEXPLAINED = "Unexplained"
SECONDS = 30


def attempt(seed, engine, **changes):
    """The CV fit or the error, and the warnings as one text."""
    x, y, options = random_problem(seed)
    deadline = time.monotonic() + SECONDS
    # The timer presses Ctrl-C, which stops either engine.
    timer = threading.Timer(SECONDS, os.kill, [os.getpid(), signal.SIGINT])
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            timer.start()
            result = gb.cv_glmnet(x, y, engine=engine, **{**options, **TIGHT, **changes})
        except gb.GlmnetError as error:
            result = error
        except KeyboardInterrupt:
            if time.monotonic() < deadline:
                raise
            result = TimeoutError()
        finally:
            timer.cancel()
    return result, " ".join(str(warning.message) for warning in caught)


def agrees(seed, **changes):
    (ours, _), (theirs, _) = attempt(seed, "python", **changes), attempt(seed, "r", **changes)
    return isinstance(ours, gb.CVFit) and isinstance(theirs, gb.CVFit) and not compare(ours, theirs)


def residual(cv):
    return optimality(cv.glmnet_fit)["residual"].max()


def verdict(seed):
    """Each cause is shown by removing it and finding agreement, or by the optimality conditions."""
    (ours, our_warnings), (theirs, their_warnings) = attempt(seed, "python"), attempt(seed, "r")
    options = random_problem(seed)[2]
    if isinstance(ours, Exception):
        return "Both refuse the problem" if type(ours) is type(theirs) is not TimeoutError else UNEXPLAINED
    if not isinstance(theirs, Exception) and not compare(ours, theirs):
        return "Agree"
    if "converge" in our_warnings or residual(ours) > 1e-5:
        return UNEXPLAINED
    if isinstance(theirs, Exception) or "converge" in their_warnings:
        return (
            f"R fails, says that it has not converged or takes over {SECONDS} s; the Python path is optimal"
        )
    if "pmax" in their_warnings and agrees(seed, pmax=10**6, type_measure=None, thresh=1e-20, maxit=10**7):
        return "R's pmax counts columns that enter only in passing; they agree without pmax"
    if options["type_measure"] in ("class", "auc", "C") and agrees(seed, type_measure="deviance"):
        return "Rounding breaks a tie in a rank or a class; they agree by deviance"
    if agrees(seed, thresh=1e-20, maxit=10**7):
        return "R is not yet within tolerance at 1e-14; they agree at 1e-20"
    is_rough, has_zero_limit = grid_tolerance(ours.glmnet_fit) > 1e-9, options.get("lower_limits") == 0
    given = {"lambdas": ours.lambdas, "alignment": "lambda", "thresh": 1e-20}
    if (is_rough or has_zero_limit) and agrees(seed, **given):
        return (
            "R's rough null model shifts a grid, or rounding ends a path that limits of 0 hold flat; "
            "they agree on given lambdas"
        )
    if residual(theirs) > max(1e-6, 100 * residual(ours)):
        return "R's path misses the optimality conditions, without a warning; the Python path meets them"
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
