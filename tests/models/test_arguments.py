"""Every argument has its effect, and bad input gets one clear error."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glmnet_bridge as gb
from tests.datasets import simulate

X, Y = simulate(n=90, p=6)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(g=np.tile(["low", "High", "mid"], 30))


def explained(cv):
    return cv.glmnet_fit.dev_ratio


EFFECTS = {
    "nfolds": (5, lambda cv: cv.foldid.max() == 5),
    "nlambda": (7, lambda cv: len(cv.lambdas) == 7),
    "lambda_min_ratio": (0.3, lambda cv: cv.lambdas[-1] / cv.lambdas[0] == pytest.approx(0.3)),
    "lambdas": ([0.1, 0.3, 0.2], lambda cv: cv.lambdas == pytest.approx([0.3, 0.2, 0.1])),
    "alpha": (0, lambda cv: (cv.nzero == 6).all()),
    "intercept": (False, lambda cv: not cv.glmnet_fit.a0.any()),
    "standardize": (False, lambda cv: cv.lambdas[0] == pytest.approx(np.abs((Y - Y.mean()) @ X).max() / 90)),
    "weights": (np.full(90, 2), lambda cv: cv.glmnet_fit.nulldev == pytest.approx(180 * Y.var())),
    "offset": (Y / 2, lambda cv: cv.glmnet_fit.nulldev == pytest.approx(90 * Y.var() / 4)),
    "exclude": ([0, 2], lambda cv: cv.glmnet_fit.beta.any(axis=1).tolist() == [0, 1, 0, 1, 1, 1]),
    "penalty_factor": ([1, 1, 1, 1, 1, 0], lambda cv: cv.glmnet_fit.beta[5, 0] != 0),
    "lower_limits": (-0.1, lambda cv: cv.glmnet_fit.beta.min() == pytest.approx(-0.1)),
    "upper_limits": (0.2, lambda cv: cv.glmnet_fit.beta.max() == pytest.approx(0.2)),
    "dfmax": (2, lambda cv: cv.nzero[-2] <= 2 < cv.nzero[-1]),
    "control": ({"devmax": 0.2}, lambda cv: explained(cv)[-2] <= 0.2 < explained(cv)[-1]),
    "type_measure": ("mae", lambda cv: cv.cvm[0] == pytest.approx(np.abs(Y - Y.mean()).mean(), rel=0.03)),
    "keep": (True, lambda cv: np.square(cv.fit_preval - Y[:, None]).mean(axis=0) == pytest.approx(cv.cvm)),
    "relax": (True, lambda cv: sorted(cv.relaxed) == [0, 0.25, 0.5, 0.75, 1]),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_argument_has_its_effect(engine, name):
    value, holds = EFFECTS[name]
    assert holds(gb.cv_glmnet(X, Y, seed=1, engine=engine, **{name: value}))


def test_pmax_grouped_alignment_and_rmse(engine):
    options = {"foldid": np.arange(90) % 4, "keep": True, "engine": engine}
    with pytest.warns(gb.ConvergenceWarning, match="pmax"):
        assert gb.glmnet(X, Y, pmax=2, engine=engine).df.max() == 2
    cv = gb.cv_glmnet(X, Y, grouped=False, **options)
    errors = np.square(cv.fit_preval - Y[:, None])
    np.testing.assert_allclose(cv.cvsd, errors.std(axis=0, ddof=1) / np.sqrt(90))
    roots = np.array([np.sqrt(errors[fold::4].mean(axis=0)) for fold in range(4)])
    np.testing.assert_allclose(gb.cv_glmnet(X, Y, type_measure="rmse", **options).cvm, roots.mean(axis=0))
    rest = np.arange(90) % 4 > 0
    own = gb.glmnet(X[rest], Y[rest], engine=engine).predict(X[~rest])
    paired = gb.cv_glmnet(X, Y, alignment="fraction", **options).fit_preval[~rest]
    np.testing.assert_allclose(paired[:, :20], own[:, :20], atol=1e-6)


def test_categories_are_coded_as_in_r_and_columns_are_named():
    fit = gb.glmnet(FRAME, Y, engine="python", exclude=["g"], upper_limits={"a": 0.1})
    assert list(fit.coef().index) == ["(Intercept)", *"abcdef", "glow", "gmid"]
    assert not fit.beta[6:].any()
    assert fit.beta[0].max() == 0.1
    assert gb.glmnet(FRAME, Y, coding="full", engine="python").feature_names[6:] == ("gHigh", "glow", "gmid")
    twin = gb.glmnet(pl.from_pandas(FRAME), pl.Series(Y), engine="python")
    np.testing.assert_array_equal(
        twin.predict(FRAME[:1]), gb.glmnet(FRAME, Y, engine="python").predict(FRAME[:1])
    )
    with pytest.raises(gb.InputError, match=r"'g' has 'new'.*index 0"):
        fit.predict(FRAME.assign(g="new"))


def test_predictions_interpolate_in_lambda_and_keep_the_order_of_s():
    fit = gb.glmnet(X, Y, engine="python")
    between = 0.25 * fit.lambdas[9] + 0.75 * fit.lambdas[10]
    table = fit.coef([between, 99.0, fit.lambdas[3]]).to_numpy()
    np.testing.assert_allclose(table[1:, 0], 0.25 * fit.beta[:, 9] + 0.75 * fit.beta[:, 10])
    np.testing.assert_array_equal(table[1:, 1:], fit.beta[:, [0, 3]])
    np.testing.assert_allclose(fit.predict(X, between), table[0, 0] + X @ table[1:, 0])
    assert fit.predict(s=between, type="nonzero").tolist() == np.flatnonzero(table[1:, 0]).tolist()


def test_shapes_for_several_classes():
    x, y = simulate("multinomial")
    fit = gb.glmnet(x, np.array(["u", "v", "w"])[y], "multinomial", lambdas=[0.1, 0.05], engine="python")
    shares = fit.predict(x, 0.05, "response")
    assert (shares.shape, fit.predict(x).shape, fit.beta.shape) == ((120, 3), (120, 3, 2), (3, 8, 2))
    assert list(fit.coef(0.05).columns) == ["u", "v", "w"]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(
        fit.predict(x, 0.05, "class"), np.array(["u", "v", "w"])[shares.argmax(axis=1)]
    )


def test_an_exact_refit_needs_the_unchanged_training_data():
    x = X.copy()
    fit = gb.glmnet(x, Y, engine="python")
    least_squares = np.linalg.lstsq(np.column_stack([np.ones(90), X]), Y)[0]
    np.testing.assert_allclose(fit.coef(0, exact=True), least_squares, atol=1e-8)
    with pytest.raises(gb.InputError, match="does not hold"):
        pickle.loads(pickle.dumps(fit)).coef(0, exact=True)
    x[[0, 1]] = x[[1, 0]]
    with pytest.raises(gb.InputError, match="has changed"):
        fit.coef(0, exact=True)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox", "gamma"])
def test_an_exact_refit_takes_the_training_data_as_in_r(engine, family, tmp_path):
    x, y = simulate(family, p=4)
    shaping = {"weights": np.arange(120) % 3 + 1, "penalty_factor": [1, 3, 1, 0.5], "engine": engine}
    settings = {"standardize": False, "exclude": [2], "thresh": 1e-14}
    cv = gb.cv_glmnet(x, y, family, 0.3, nfolds=3, nlambda=8, lambda_min_ratio=0.1, **shaping, **settings)
    expected = gb.glmnet(x, y, family, 0.3, lambdas=[0.001], **shaping, **settings).coef(0.001)
    np.testing.assert_allclose(cv.coef(0.001, exact=True, x=x, y=y, **shaping), expected, atol=1e-5)
    gb.save(cv, tmp_path / "cv.json")
    loaded = partial(gb.load(tmp_path / "cv.json").coef, 0.001, exact=True, **settings)
    np.testing.assert_allclose(loaded(x=x, y=y, **shaping), expected, atol=1e-5)
    for wrong in ({"weights": None}, {"penalty_factor": None}, {"x": x[::-1]}):
        with pytest.raises(gb.InputError, match="do not give the fitted path"):
            loaded(**{"x": x, "y": y, **shaping, **wrong})


def test_one_row_a_lazy_frame_and_one_offset_for_all_rows():
    fit = gb.glmnet(pl.from_pandas(FRAME).lazy(), Y, offset=Y / 2, engine="python")
    expected = fit.predict(FRAME, 0.01, newoffset=np.full(90, 2))
    np.testing.assert_allclose(fit.predict(FRAME, 0.01, newoffset=2), expected)
    np.testing.assert_allclose(fit.predict(FRAME.iloc[4], 0.01, newoffset=2), expected[4:5])


def test_training_data_are_not_taken_for_new_rows():
    with pytest.raises(gb.InputError, match="newoffset"):
        gb.glmnet(X, Y, offset=Y / 2, engine="python").predict(X, 0.1, offset=Y / 2)


def changed(values, row, value):
    values = np.array(values, dtype=float)
    values[row] = value
    return values


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": changed(X, (7, 2), np.inf)}, "row 7.*'V3'"),
        ({"x": changed(X, (7, 2), -1e200)}, "'V3' has values beyond"),
        ({"y": changed(Y, 7, 1e200)}, "within ±1e.100.*row 7"),
        ({"y": "price"}, "'price ~ .'"),
        ({"lambda_": 0.1}, "'lambdas'"),
        ({"x": X[:, 0]}, "reshape"),
        ({"x": np.ones((90, 3))}, "constant"),
        ({"x": FRAME.assign(day=pd.Timestamp("2020-01-01"))}, "'day' holds datetime"),
        ({"x": FRAME.set_axis(list("abcdeff"), axis=1)}, "named 'f'"),
        ({"x": FRAME, "y": pd.Series(Y)[::-1]}, "another order"),
        ({"y": Y[:80]}, "80.*90 rows"),
        ({"y": changed(Y, 5, np.nan)}, "y must be finite.*row 5"),
        ({"y": np.ones(90)}, "constant y"),
        ({"y": ["a", "b"] * 45}, "y must hold numbers"),
        ({"family": "binomial"}, "90 different values"),
        ({"family": "binomial", "y": np.ones(90)}, "only the class"),
        ({"family": "poisson"}, "zero or positive"),
        ({"family": "poisson", "y": np.zeros(90)}, "always 0"),
        ({"family": "gamma", "y": np.arange(90)}, "row 0"),
        ({"family": "gamma(inverse)", "y": np.arange(1, 91), "intercept": False}, "intercept"),
        ({"family": "cox"}, "Surv"),
        ({"family": "cox", "y": gb.Surv(np.arange(90), np.ones(90))}, "time must be positive"),
        ({"family": "cox", "y": gb.Surv(np.ones(90), np.zeros(90))}, "no event"),
        ({"weights": changed(np.ones(90), 3, -1)}, "weights.*row 3"),
        ({"alpha": 1.5}, "alpha must be between 0 and 1"),
        ({"n_folds": 5}, "Did you mean 'nfolds'"),
        ({"nfolds": 2}, "nfolds"),
        ({"nfolds": 91}, "at most 90"),
        ({"type_measure": "auc"}, "no measure 'auc'"),
        ({"lambdas": [0.1, -1]}, "not negative"),
        ({"lambdas": [0.1]}, "two lambdas"),
        ({"lower_limits": 1}, "lower_limits"),
        ({"penalty_factor": [1, 2]}, "2 values.*6 columns"),
        ({"penalty_factor": 0}, "no path"),
        ({"exclude": [6]}, "between 0 and 5"),
        ({"control": {"fdv": 0}}, "Did you mean 'fdev'"),
    ],
)
def test_bad_input_is_refused_before_either_engine(changes, message):
    messages = set()
    for engine in ("python", "r"):
        with pytest.raises(gb.InputError, match=message) as caught:
            gb.cv_glmnet(**{"x": X, "y": Y, "seed": 1, "engine": engine, **changes})
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_too_many_levels_or_cells_are_refused():
    labels = pd.Series(np.arange(100_000)).astype(str)
    with pytest.raises(gb.InputError, match="100,000 levels"):
        gb.glmnet(pd.DataFrame({"id": labels}), np.arange(100_000))
    codes = pd.Series(np.arange(300_000) % 9000, dtype="category")
    with pytest.raises(gb.InputError, match="GB"):
        gb.glmnet(pd.DataFrame({"code": codes}), np.arange(300_000))
