"""Seeded random problems over every family and argument."""

import numpy as np
from scipy import sparse

import glmnet_bridge as gb
from tests.datasets import simulate

FAMILIES = (
    *["gaussian", "binomial", "poisson"] * 2,
    *["multinomial", "mgaussian", "cox"] * 2,
    "gamma",
    "probit",
    "cloglog",
    "tweedie(power=1.5)",
    "negative_binomial(theta=2)",
    "inverse_gaussian",
    "gaussian(link=identity)",
    "quasipoisson",
)
BUILTIN = ("gaussian", "binomial", "poisson", "multinomial", "mgaussian", "cox")


def random_problem(seed):
    """(x, y, arguments of cv_glmnet). The seed picks the family in rotation."""
    rng = np.random.default_rng([seed, 7])
    family = FAMILIES[seed % len(FAMILIES)]
    builtin = family in BUILTIN

    def chance(share):
        return rng.random() < share

    if chance(0.25):
        n = int(rng.integers(40, 60))
        p = n + int(rng.integers(1, 120 if builtin else 10))
    else:
        n, p = (
            int(rng.integers(1200, 2000) if chance(0.15) else rng.integers(70, 200)),
            int(rng.integers(3, 22)),
        )
    x, y = simulate(family, n, p, rng.choice([0, 0.4, 0.8]), seed)
    outputs = 3 if family in ("multinomial", "mgaussian") else 1
    if chance(0.2):
        x = sparse.csc_array(x * (rng.random((n, p)) < 0.4))
    elif chance(0.5):
        x = x * rng.lognormal(size=p) + rng.normal(size=p)
    options = {"family": family, "alpha": float(rng.choice([0, 0.05, 0.5, 1, 1]))}
    options |= {
        "nfolds": int(rng.integers(3, 5)),
        "seed": seed,
        "nlambda": int(rng.integers(8, 40 if builtin else 15)),
    }
    if p > n or not builtin:
        options["lambda_min_ratio"] = float(rng.uniform(0.03, 0.2))
    elif chance(0.3):
        options["lambda_min_ratio"] = float(10 ** rng.uniform(-4, -1))
    optional = {
        "weights": rng.gamma(3, size=n) * (rng.random(n) > 0.03),
        "offset": np.squeeze(0.3 * rng.normal(size=(n, outputs))),
        "standardize": False,
        "penalty_factor": np.append(rng.choice([0, 2.0]), rng.uniform(0.5, 2, size=p - 1)),
        "exclude": [int(rng.integers(1, p))],
        "lower_limits": rng.choice([0.0, -0.2]),
        "upper_limits": rng.uniform(0.1, 1, size=p),
        "grouped": False,
        "keep": True,
    }
    options |= {name: value for name, value in optional.items() if chance(0.25)}
    if family != "cox" and chance(0.15):
        options["intercept"] = False
    if chance(0.15):
        options["lambdas"] = np.geomspace(0.3, 0.02, 7)
    elif chance(0.2):
        options["alignment"] = "fraction"
    if options["alpha"] > 0 and chance(0.15):
        options[rng.choice(["dfmax", "pmax"]).item()] = int(rng.integers(3, 12))
    if p < n and chance(0.1):
        options["relax"] = True
    measures = {"binomial": ["deviance", "class", "auc", "mse", "mae"], "cox": ["deviance", "C"]}
    measures["multinomial"] = ["deviance", "class", "mse", "mae"]
    options["type_measure"] = rng.choice(measures.get(family, ["deviance", "mse", "mae", "rmse"])).item()
    if family == "multinomial" and chance(0.5):
        options["type_multinomial"] = "grouped"
    if family == "mgaussian" and chance(0.4):
        options["standardize_response"] = True
    if family == "binomial" and chance(0.2):
        y = np.column_stack([rng.poisson(2 - y), rng.poisson(1 + 2 * y) + (rng.random(n) < 0.5)])
    if family == "cox":
        start = np.floor(y.time * rng.random(n) * 0.8) if chance(0.3) else None
        y = gb.Surv(y.time, y.event, start, rng.integers(0, 3, n) if chance(0.3) else None)
        options["cox_ties"] = rng.choice(["breslow", "efron"]).item()
    return x, y, options
