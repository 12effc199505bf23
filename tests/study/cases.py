"""Small studies for the tests."""

import numpy as np
import pandas as pd

import glmnet_bridge as gb

KNOWN = ["a", "b", "c", "kind"]


def target(outcome="y", family="gaussian", **more):
    return gb.Target(outcome, "one policy", "12 months", "renewal", family, **more)


def policies(n=300, seed=0):
    """Three numbers and a category, with an outcome of each kind."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    frame.insert(0, "id", np.arange(1, n + 1))
    frame["kind"] = rng.choice(["p", "q", "r"], n)
    eta = 0.8 * frame["a"] - 0.5 * frame["b"] + 0.5 * (frame["kind"] == "q")
    frame["y"] = eta + rng.normal(size=n)
    frame["flag"] = (rng.logistic(size=n) < eta).astype(int)
    frame["years"] = rng.uniform(0.2, 2, n)
    frame["count"] = rng.poisson(frame["years"] * np.exp(0.5 * eta))
    return frame


def panel(people=60, quarters=8, seed=0):
    """Every person in every quarter."""
    frame = policies(people * quarters, seed).drop(columns="id")
    frame["person"] = np.repeat(np.arange(people), quarters)
    frame["quarter"] = np.tile(pd.date_range("2020-01-01", periods=quarters, freq="QS"), people)
    return frame


def study(frame=None, outcome="y", family="gaussian", known=KNOWN, **more):
    frame = policies() if frame is None else frame
    return gb.Study(
        frame, outcome if isinstance(outcome, gb.Target) else target(outcome, family), known, **more
    )


def tuned(*args, alphas=(1.0,), **more):
    result = study(*args, **more)
    result.tune(alphas, engine="python", nlambda=20)
    return result


def held_out(frame, study):
    return frame.drop(index=study.development.index)
