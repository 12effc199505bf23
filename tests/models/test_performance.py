import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score, roc_curve

import glmnet_bridge as gb
from tests.datasets import simulate
from tests.rscript import run_r

R_FAMILIES = {
    name: f'"{name}"' for name in ("gaussian", "binomial", "poisson", "multinomial", "mgaussian", "cox")
}
R_FAMILIES["gamma"] = 'Gamma(link = "log")'
LAMBDAS = [0.1, 0.05, 0.01]
TRAIN, TEST = slice(0, 120), slice(120, 200)
WEIGHTS = np.random.default_rng(1).uniform(0.5, 3, 80)


def offset_of(family):
    return np.random.default_rng(2).normal(0, 0.2, (200, 3 if family.startswith("m") else 1))


def fitted(family, engine):
    x, y = simulate(family, n=200)
    offset = offset_of(family)
    fit = gb.glmnet(
        x[TRAIN], y[TRAIN], family, lambdas=LAMBDAS, offset=offset[TRAIN], thresh=1e-14, engine=engine
    )
    return fit, x[TEST], y[TEST], offset[TEST]


@pytest.fixture(scope="module")
def from_r(needs_r):
    frames, code = {"w": pd.DataFrame(WEIGHTS)}, ["glmnet.control(epsnr = 1e-14, mxitnr = 200); a <- 1:120"]
    for name, family in R_FAMILIES.items():
        x, y = simulate(name, n=200)
        y = np.column_stack([y.time, y.event]) if name == "cox" else y
        frames |= {f"{k}_{name}": pd.DataFrame(v) for k, v in (("x", x), ("y", y), ("o", offset_of(name)))}
        code.append(f"""
        x <- as.matrix(x_{name}); y <- drop(as.matrix(y_{name})); o <- drop(as.matrix(o_{name}))
        if ("{name}" == "cox") y <- Surv(y[, 1], y[, 2])
        rows <- function(v, i) if (is.matrix(v)) v[i, ] else v[i]
        fit <- glmnet(x[a, ], rows(y, a), {family}, offset = rows(o, a),
                      lambda = c(0.1, 0.05, 0.01), thresh = 1e-14)
        on_test <- function(f, ...) f(fit, x[-a, ], rows(y, -a), newoffset = rows(o, -a), ...)
        scores <- on_test(assess.glmnet, weights = w[[1]])
        for (measure in names(scores)) emit(paste("{name}", measure), as.vector(scores[[measure]]))
        if (grepl("nomial", "{name}")) emit("confusion_{name}", unclass(on_test(confusion.glmnet, s = 0.03)))
        if ("{name}" == "binomial") emit("roc", on_test(roc.glmnet, s = 0.1))""")
    code.append('for (f in names(glmnet.measures())) emit(paste0("measures_", f), glmnet.measures(f))')
    return run_r("\n".join(code), **frames)


@pytest.mark.parametrize("family", R_FAMILIES)
def test_assess_equals_r(family, engine, from_r):
    fit, x, y, offset = fitted(family, engine)
    expected = {key.split()[1]: value for key, value in from_r.items() if key.startswith(f"{family} ")}
    scores, one = (gb.assess(fit, x, y, WEIGHTS, newoffset=offset, s=s) for s in (None, 0.05))
    assert len(expected) >= 2
    for measure, values in expected.items():
        assert_allclose(scores[measure], values, rtol=5e-6, err_msg=measure)
        assert one[measure] == pytest.approx(values[1], rel=5e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_confusion_equals_r(family, engine, from_r):
    fit, x, y, offset = fitted(family, engine)
    assert_array_equal(gb.confusion(fit, x, y, s=0.03, newoffset=offset), from_r[f"confusion_{family}"])
    assert len(gb.confusion(fit, x, y, newoffset=offset)) == len(LAMBDAS)


def test_roc_equals_r(engine, from_r):
    fit, x, y, offset = fitted("binomial", engine)
    assert_allclose(gb.roc(fit, x, y, s=0.1, newoffset=offset)[["FPR", "TPR"]], from_r["roc"])


def test_every_measure_of_r_is_offered_with_the_same_default(from_r):
    for family, names in gb.measures().items():
        assert names[0] == from_r[f"measures_{family}"][0]
        assert set(names) >= set(from_r[f"measures_{family}"])
    assert gb.measures("tweedie(power=1.5)") == gb.measures()["GLM"]


@given(st.integers(0, 1000))
def test_roc_with_ties_and_weights_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, y, weights = rng.integers(0, 6, 30), np.resize([0, 1], 30), rng.uniform(0.1, 2, 30)
    expected = roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    assert_allclose(gb.roc(scores, newy=y, weights=weights), np.column_stack(expected)[1:])
    auc = gb.assess(scores, newy=y, weights=weights, family="binomial")["auc"]
    assert auc == pytest.approx(roc_auc_score(y, scores, sample_weight=weights))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_held_out_predictions_give_the_cross_validated_curve(family):
    x, y = simulate(family)
    cv = gb.cv_glmnet(x, y, family, keep=True, seed=1, nfolds=4, nlambda=10, engine="python")
    assert_allclose(gb.assess(cv.fit_preval, newy=y, family=family)["deviance"], cv.cvm)


def test_a_sweep_is_scored_at_its_choice_and_its_event():
    x, y = simulate("binomial")
    labels = np.where(y == 1, "bad", "good")
    sweep = gb.alpha_sweep(x, labels, family="binomial", event="bad", seed=1, nfolds=4, engine="python")
    assert gb.assess(sweep, x, labels)["auc"] == pytest.approx(roc_auc_score(y, sweep.predict(x)))
    table = gb.confusion(sweep, x[y == 1], labels[y == 1])
    assert table["good"].sum() == 0
    assert table.loc["bad", "bad"] == (sweep.predict(x[y == 1]) > 0.5).sum()


def test_several_outcomes_are_matched_by_name():
    x, y = simulate("mgaussian")
    y = pd.DataFrame(y, columns=["a", "b", "c"])
    fit = gb.glmnet(x, y, "mgaussian", engine="python")
    squares = ((fit.predict(x, 0.1) - y) ** 2).sum(axis=1).mean()
    assert gb.assess(fit, x, y[["c", "a", "b"]], s=0.1)["mse"] == pytest.approx(squares)


def test_mistakes_are_explained():
    x, y = simulate()
    fit = gb.glmnet(x, y, engine="python")
    for call, message in [
        (lambda: gb.assess(fit, x), "newy is missing"),
        (lambda: gb.assess(fit, x, y[1:]), "120 rows"),
        (lambda: gb.assess(fit, x * np.nan, y, s=0.1), "not missing"),
        (lambda: gb.assess(fit, x, y, lamda=0.1), "no argument 'lamda'"),
        (lambda: gb.assess(y, newy=y, s=0.1), "fitted model"),
        (lambda: gb.confusion(fit, x, y), "needs classes"),
        (lambda: gb.roc(fit, x, y), "binomial"),
    ]:
        with pytest.raises(gb.InputError, match=message):
            call()
