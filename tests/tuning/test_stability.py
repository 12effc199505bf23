import numpy as np
import pandas as pd
import pytest

import glmnet_bridge as gb
from tests.datasets import simulate


def test_it_equals_a_loop_of_fits(engine):
    x, y = simulate(p=12)
    foldids = [np.arange(120) % 4, np.arange(120) // 30]
    options = {"nlambda": 20, "thresh": 1e-12, "engine": engine}
    slopes = []
    for foldid in foldids:
        chosen = gb.cv_glmnet(x, y, foldid=foldid, **options).lambda_min
        for fold in range(4):
            kept = foldid != fold
            slopes.append(gb.glmnet(x[kept], y[kept], lambdas=[chosen], **options).coef(chosen).iloc[1:])
    slopes = pd.DataFrame(slopes)
    stability = gb.selection_stability(x, y, repeats=2, foldid=foldids, **options)
    table = stability.table.set_index("predictor").loc[slopes.columns]
    assert stability.fits == 8
    assert table["frequency"].between(0, 1, inclusive="neither").any()
    for column, counted in (("frequency", slopes != 0), ("positive", slopes > 0), ("negative", slopes < 0)):
        assert list(table[column]) == list(counted.mean())


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_real_predictors_come_first(family):
    x, y = simulate(family, n=500, rho=0)
    stability = gb.selection_stability(
        x, y, rule="1se", family=family, repeats=2, nfolds=4, nlambda=15, seed=1, engine="python"
    )
    assert set(stability.table["predictor"][:3]) == {"V1", "V2", "V3"}
    assert stability.table["frequency"][3:].mean() < 0.3


def test_a_category_counts_once_for_all_its_levels():
    x, y = simulate(n=300)
    frame = pd.DataFrame({"age": x[:, 0], "<b>": np.resize(list("abc"), 300)})
    stability = gb.selection_stability(
        frame, y + 3 * (frame["<b>"] == "c"), rule="1se", seed=1, engine="python"
    )
    level = stability.table.set_index("predictor").loc["<b>b"]
    assert (level["source"], level["source_frequency"]) == ("<b>", 1)
    assert level["frequency"] < 0.5
    assert "<b>" not in stability._repr_html_()


def test_it_says_when_ridge_makes_the_count_meaningless():
    assert "Ridge" in repr(gb.selection_stability(*simulate(), alphas=[0], repeats=2, engine="python"))
