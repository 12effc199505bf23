"""Small models of every kind that can be saved.

`python -m tests.storage.sample_models` writes them to samples/ for a new format version, with what they
predicted before they were saved. The files of an earlier version are never written again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import glmnet_bridge as gb
from glmnet_bridge.storage.model_file import VERSION

SAMPLES = Path(__file__).parent / "samples"
NEW_ROWS = pd.DataFrame(
    {"age": [15.0, 41, 95], "zone": [3, 1, 2], "région": ["01", "NA", "b"], "years": [1, 0.5, 2]}
)


def frame(n=90):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n),
            "zone": rng.integers(1, 4, n),
            "région": rng.choice(["01", "NA", "b"], n),
            "years": rng.uniform(0.5, 1, n),
        }
    )
    return data.assign(claims=rng.poisson(data["years"] * np.exp(data["age"] / 40 + data["zone"] / 3)))


def study(**options):
    data = frame()
    data = data.assign(
        age=data["age"].mask(data.index % 9 == 0), région=data["région"].mask(data.index % 30 == 0, "rare")
    )
    target = gb.Target("claims", "one policy", "one year", "renewal", family="poisson", exposure="years")
    options = {"prepare": gb.Prepare(pool_below=5), "split": gb.Split(folds=3, seed=1), **options}
    return gb.Study(data, target, known=["age", "zone", "région"], **options)


def models(engine):
    data, short = frame(), {"nlambda": 5, "engine": engine}
    x, folds = data[list(NEW_ROWS)], {"nfolds": 3, "seed": 1, **short}
    formula = "claims ~ ns(age, 2) + poly(age, 2):région + C(zone) + offset(log(years))"
    tuned = study(formula="~ bs(age, df=4) + zone + région")
    tuned.tune(alphas=(0.5,), **short)
    return {
        "fit": gb.glmnet(formula, data=data, family="tweedie(power=1.5)", **short),
        "cv_fit": gb.cv_glmnet(x, data["claims"], relax=True, gamma=(0, 1), **folds),
        "sweep": gb.alpha_sweep(
            x, np.digitize(data["claims"], [3, 7]), (0, 1), family="multinomial", **folds
        ),
        "repeated_sweep": gb.repeated_sweep(
            x, data["claims"] > 4, (0, 1), family="binomial", repeats=3, **folds
        ),
        "study_model": tuned.model,
    }


if __name__ == "__main__":
    folder = SAMPLES / f"version-{VERSION}"
    folder.mkdir(parents=True)
    made = models("r")
    for name, model in made.items():
        gb.save(model, folder / f"{name}.json")
    predictions = {name: model.predict(NEW_ROWS).tolist() for name, model in made.items()}
    (folder / "predictions.json").write_text(json.dumps(predictions) + "\n")
