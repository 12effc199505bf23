"""Faults that users of similar tools report. Each test runs on both engines."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import glmnet_bridge as gb
from tests.datasets import hitters, real, simulate
from tests.rscript import run_r


def test_cvsd_and_both_choices_with_unequal_folds_and_weights(engine, needs_r):
    x, y = simulate(n=300)
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(x).assign(
        y=y, w=rng.gamma(2, size=300), f=rng.choice(4, 300, p=[0.1, 0.2, 0.3, 0.4]) + 1
    )
    expected = run_r(
        "cv <- cv.glmnet(as.matrix(d[1:8]), d$y, weights = d$w, foldid = d$f, thresh = 1e-14);"
        "emit('cvm', cv$cvm); emit('cvsd', cv$cvsd); emit('chosen', c(cv$lambda.min, cv$lambda.1se))",
        d=frame,
    )
    cv = gb.cv_glmnet(x, y, weights=frame["w"], foldid=frame["f"], thresh=1e-14, engine=engine)
    np.testing.assert_allclose([cv.cvm, cv.cvsd], [expected["cvm"], expected["cvsd"]], rtol=1e-5)
    np.testing.assert_allclose([cv.lambda_min, cv.lambda_1se], expected["chosen"], rtol=1e-9)


def test_iris_with_folds_in_rotation(engine, needs_r):
    iris = real("datasets", "iris")
    expected = run_r(
        "emit('cvm', cv.glmnet(as.matrix(iris[1:4]), iris$Species, family = 'multinomial',"
        "foldid = rep(1:10, 15), lambda.min.ratio = 0.005, nlambda = 20, thresh = 1e-14, maxit = 1e6)$cvm)"
    )
    options = {"foldid": np.arange(150) % 10, "lambda_min_ratio": 0.005, "nlambda": 20, "thresh": 1e-14}
    cv = gb.cv_glmnet(iris.iloc[:, :4], iris["Species"], "multinomial", maxit=10**6, engine=engine, **options)
    np.testing.assert_allclose(cv.cvm, expected["cvm"], rtol=1e-5)


def test_ridge_refitted_at_one_lambda_and_below_the_path(engine):
    x, y = hitters()
    options = {"alpha": 0, "thresh": 1e-16, "engine": engine}
    cv = gb.cv_glmnet(x, y, seed=1, **options)
    alone = gb.glmnet(x, y, lambdas=[cv.lambda_1se, 1.0], **options)
    np.testing.assert_allclose(alone.coef(cv.lambda_1se), cv.coef(), rtol=1e-5)
    with pytest.raises(gb.InputError, match=r"255282 down to 25\.5282.*coef\(s=1, exact=True\)"):
        cv.predict(x, s=1)
    np.testing.assert_allclose(cv.predict(x, s=1, exact=True), alone.predict(x, s=1), atol=1e-2)


def test_the_intercept_is_not_shrunk(engine):
    x = np.linspace(0, 6, 50)[:, None] ** [1, 2, 3]
    y = 1 + np.sin(x[:, 0]) + np.random.default_rng(0).normal(size=50) / 10
    assert gb.glmnet(x, y, engine=engine).a0[0] == pytest.approx(y.mean(), rel=1e-12)


def test_an_empty_cox_model_says_so_with_its_version(engine):
    x, y = simulate("cox")
    text = repr(gb.cv_glmnet(x[::-1], y, "cox", seed=1, engine=engine))
    assert "lambda.1se is empty" in text
    assert f"engine {engine} (" in text


def test_any_fold_labels_work(engine):
    x, y = simulate()
    codes = np.arange(120) % 4
    first, *others = (
        gb.cv_glmnet(x, y, foldid=labels, engine=engine)
        for labels in (codes + 1, codes, 10 * codes - 7, np.array(list("abcd"))[codes], list(codes / 2))
    )
    for other in others:
        np.testing.assert_array_equal(other.cvm, first.cvm)


def test_one_seed_gives_one_result_also_from_threads(engine):
    x, y = simulate("binomial")
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: gb.cv_glmnet(x, y, "binomial", seed=4, engine=engine), range(4)))
    for run in runs:
        np.testing.assert_array_equal(run.cvm, runs[0].cvm)
    drawn = gb.cv_glmnet(x, y, "binomial", engine=engine)
    np.testing.assert_array_equal(
        gb.cv_glmnet(x, y, "binomial", seed=drawn.seed, engine=engine).cvm, drawn.cvm
    )


def test_a_rare_class_is_caught_before_any_fit(engine):
    x, y = simulate(n=66)[0], ["rare"] * 2 + ["common"] * 64
    with pytest.raises(gb.InputError, match=r"fold \d+.*class 'rare' \(2 in all\).*stratified"):
        gb.cv_glmnet(x, y, "binomial", seed=1, engine=engine)


def test_exposure_shapes_the_grid_the_measure_and_every_prediction(engine):
    frame = real("MASS", "Insurance")
    x, claims, exposure = frame[["Group", "Age"]], frame["Claims"], frame["Holders"]
    cv = gb.cv_glmnet(x, claims, "poisson", offset=np.log(exposure), seed=1, engine=engine)
    residual = claims - exposure * claims.sum() / exposure.sum()
    coded = cv.glmnet_fit.encoder.transform(x)
    assert cv.type_measure == "deviance"
    assert cv.lambdas[0] == pytest.approx(np.abs(residual @ coded / coded.std(axis=0)).max() / len(x))
    assert cv.predict(x, type="response", newoffset=np.log(exposure)).sum() == pytest.approx(
        claims.sum(), rel=1e-5
    )
    with pytest.raises(gb.InputError, match="newoffset"):
        cv.predict(x)


def test_columns_are_matched_by_name(engine):
    x, y = simulate(p=26)
    frame = pd.DataFrame(x, columns=list("abcdefghijklmnopqrstuvwxyz"))
    fit = gb.glmnet(frame, y, engine=engine)
    np.testing.assert_array_equal(fit.predict(frame.iloc[:, ::-1].assign(extra="?")), fit.predict(frame))
    with pytest.raises(gb.InputError, match="'q'"):
        fit.predict(frame.drop(columns="q"))


def test_the_declared_event_governs_and_a_higher_auc_wins(engine):
    x, y = simulate("binomial", n=200)
    labels = np.where(y == 1, "bad", "good")
    sweep = gb.alpha_sweep(
        x, labels, family="binomial", event="bad", type_measure="auc", seed=1, engine=engine
    )
    assert roc_auc_score(y, sweep.predict(x)) > 0.65
    assert sweep.best.cvm == max(fit.cvm.max() for fit in sweep.fits.values())
    assert "event 'bad'" in repr(sweep)
    np.testing.assert_array_equal(sweep.predict(x, "class") == "bad", sweep.predict(x) > 0.5)


def test_running_out_of_passes(engine):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100, 200)), rng.normal(size=100)
    with pytest.warns(gb.ConvergenceWarning, match="maxit") as caught:
        fit = gb.glmnet(x, y, maxit=12, engine=engine)
    assert caught[0].filename == __file__
    whole = gb.glmnet(x, y, engine=engine)
    assert len(fit.lambdas) < 20
    np.testing.assert_allclose(fit.lambdas, whole.lambdas[: len(fit.lambdas)])
    np.testing.assert_allclose(fit.beta, whole.beta[:, : len(fit.lambdas)], atol=1e-3)
    with pytest.raises(gb.EngineError, match="no model"):
        gb.glmnet(x, y, lambdas=[0.001], maxit=1, engine=engine)


@pytest.mark.parametrize("dtype", ["Int64", "category", "boolean", "string"])
def test_missing_stays_missing(engine, dtype):
    x, y = simulate(p=2)
    values = pd.Series(np.arange(120) % 2).astype(dtype)
    frame = pd.DataFrame({"a": x[:, 0], "b": values})
    holed = frame.assign(b=values.mask(np.arange(120) % 4 > 0))
    with pytest.raises(gb.InputError, match=r"90 of 120 rows.*'b'"):
        gb.glmnet(holed, y, engine=engine)
    fit = gb.glmnet(frame, y, lambdas=[10, 0], engine=engine)
    assert np.isnan(fit.predict(holed)).sum(axis=0).tolist() == [0, 90]


def test_separable_classes_without_a_penalty_are_reported(engine):
    x = simulate()[0]
    fit = gb.glmnet(x, x[:, 0] > 0, "binomial", engine=engine)
    np.testing.assert_array_equal(fit.predict(x, fit.lambdas[-1], "class"), x[:, 0] > 0)
    with pytest.warns(gb.GlmnetWarning, match="separate"):
        gb.glmnet(x, x[:, 0] > 0, "binomial", lambdas=[0.1, 0], engine=engine)
