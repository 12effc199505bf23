"""Small studies of every family, whose names and levels would break a careless page, sheet or script."""

import numpy as np
import pandas as pd

import glmnet_bridge as gb
from tests.datasets import simulate

NUMBER, AMOUNT, CATEGORY = "<b>", "$x$", "=1+1"
LEVELS = ["=2+2", 'say "hi"', "é'); stop('\\", "a*", "A*", "<script>alert(1)</script>"]
KNOWN = [NUMBER, AMOUNT, CATEGORY]


def awkward_data(family="gaussian", n=240, gaps=False):
    x, y = simulate(family, n, 3, seed=3)
    rng = np.random.default_rng(4)
    codes = np.digitize(x[:, 2], [-0.9, -0.3, 0.3, 0.9, 1.8])
    frame = pd.DataFrame({NUMBER: x[:, 0], AMOUNT: x[:, 1] + 5, CATEGORY: np.array(LEVELS)[codes]})
    frame = frame.assign(years=rng.uniform(0.5, 2, n), weight=rng.uniform(0.5, 2, n), day=np.arange(n) // 4)
    if gaps:
        frame.loc[::7, NUMBER], frame.loc[3::11, CATEGORY] = np.nan, None
    if family == "cox":
        return frame.assign(y=y.time, died=y.event, ward=np.arange(n) % 2)
    return frame.assign(y=y[:, 0], y2=y[:, 1]) if family == "mgaussian" else frame.assign(y=y)


def awkward_study(family="gaussian", gaps=False, target=None, split=None, **options):
    roles = {"event": "died"} if family == "cox" else {}
    outcome = ["y", "y2"] if family == "mgaussian" else "y"
    stated = gb.Target(outcome, "one <i>policy</i>", "a year", "renewal", family, **roles, **(target or {}))
    split = gb.Split(**{"folds": 3, "seed": 1, **(split or {})})
    return gb.Study(awkward_data(family, gaps=gaps), stated, KNOWN, split=split, **options)


def tuned(family="gaussian", tuning=None, **options):
    study = awkward_study(family, **options)
    study.tune(**{"alphas": (0.5, 1), "engine": "python", "nlambda": 15, **(tuning or {})})
    return study
