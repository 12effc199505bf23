import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer
from sklearn.preprocessing import OneHotEncoder

import glmnet_bridge as gb
from tests.study.cases import KNOWN, held_out, policies, study, tuned

FIT = {"lambdas": [0.2, 0.05, 0.01], "thresh": 1e-14}


def messy(seed=0, n=200):
    frame, rng = policies(n, seed), np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(9, 0.6))
    frame["kind"] = pd.Series(rng.choice(list("abcdefghi"), n, p=shares)).mask(rng.random(n) < 0.05)
    frame["y"] += frame["kind"].map(dict(zip("abcdefghi", rng.normal(size=9), strict=True))).fillna(1)
    return frame.assign(a=np.exp(frame["a"]).mask(rng.random(n) < 0.3), b=frame["b"].mask(frame["id"] == 9))


def by_hand(made, prepare, engine):
    """The curve from separate fits, each on what `prepare(training rows, all rows)` gives."""
    rows, errors = made.development, []
    for fold in np.unique(made.foldid):
        train = made.foldid != fold
        x = prepare(rows[train], rows)
        fit = gb.glmnet(x[train], rows["y"][train], engine=engine, **FIT)
        errors.append(fit.predict(x[~train]) - rows[["y"]][~train].to_numpy())
    return np.square(np.concatenate(errors)).mean(axis=0)


def with_pandas(settings):
    def prepare(train, rows):
        numbers = rows[["a", "b", "c"]]
        x = numbers.fillna(train[numbers.columns].agg(settings.impute))
        commonest = train["kind"].value_counts().sort_index().idxmax()
        gap = "~" if settings.indicators and train["kind"].isna().any() else commonest
        counts, kind = train["kind"].fillna(gap).value_counts().sort_index(), rows["kind"].fillna(gap)
        if settings.pool_below:
            rare = counts.index[counts < settings.pool_below]
            kind = kind.where(kind.isin(counts.index.difference(rare)), rare[0] if len(rare) else commonest)
        parts = [x, pd.get_dummies(kind, drop_first=True), *([numbers.isna()] if settings.indicators else [])]
        return np.hstack(parts).astype(float)

    return prepare


@given(
    st.integers(0, 10**6), st.sampled_from(["median", "mean"]), st.booleans(), st.sampled_from([0, 1, 4, 12])
)
def test_each_fold_learns_its_own_fills_and_pools(seed, impute, indicators, pool_below):
    settings = gb.Prepare(impute, indicators, pool_below)
    made = study(messy(seed), prepare=settings)
    curve = made.tune([1], engine="python", **FIT).fits[1].cvm
    np.testing.assert_allclose(curve, by_hand(made, with_pandas(settings), "python"), rtol=1e-5)


@pytest.mark.parametrize("fee", [0.1, 1.1, 12.3])
@pytest.mark.parametrize("exception", [0, 0.1])
@pytest.mark.parametrize("pool_below", [0, 12])
def test_the_mean_of_a_constant_adds_no_predictor_made_of_rounding_error(fee, exception, pool_below):
    frame = messy()
    gaps = frame["a"].isna()
    # With an exception, the column is constant only without that row's fold.
    frame["a"] = (fee + exception * (frame["id"] == frame["id"][~gaps].iloc[0])).mask(gaps)
    frame["y"] += gaps
    settings = gb.Prepare("mean", indicators=False, pool_below=pool_below)
    made, usual = study(frame, prepare=settings), with_pandas(settings)

    def prepare(train, rows):
        is_constant = train["a"].nunique() == 1
        return usual(*(part.assign(a=0.0) if is_constant else part for part in (train, rows)))

    fit = made.tune([1], engine="python", **FIT).fits[1]
    np.testing.assert_allclose(fit.cvm, by_hand(made, prepare, "python"), rtol=1e-5)
    assert np.abs(fit.glmnet_fit.beta).max() < 1e3


@pytest.mark.parametrize("settings", [gb.Prepare(), gb.Prepare(pool_below=8)])
def test_preparation_in_folds_on_each_engine(settings, engine):
    made = study(messy(), prepare=settings)
    curve = made.tune([1], engine=engine, **FIT).fits[1].cvm
    np.testing.assert_allclose(curve, by_hand(made, with_pandas(settings), engine), rtol=1e-6)
    rows = made.development
    whole = gb.glmnet(with_pandas(settings)(rows, rows), rows["y"], engine=engine, **FIT)
    expected = whole.predict(with_pandas(settings)(rows, rows), made.model.lambda_)
    np.testing.assert_allclose(made.predict(rows), expected, atol=1e-5)


@pytest.mark.parametrize("transformer", [PCA(2), SelectKBest(f_regression, k=1), KNNImputer()])
def test_a_transformer_is_fitted_in_each_fold(transformer, engine):
    known, fills = ["a", "b", "c"], isinstance(transformer, KNNImputer)
    made = study(
        messy() if fills else policies(), known=known, prepare=gb.Prepare(None, transformer=transformer)
    )
    curve = made.tune([1], engine=engine, **FIT).fits[1].cvm
    assert not hasattr(transformer, "n_features_in_")

    def prepare(train, rows):
        return (
            type(transformer)(**transformer.get_params()).fit(train[known], train["y"]).transform(rows[known])
        )

    np.testing.assert_allclose(curve, by_hand(made, prepare, engine), rtol=1e-6)
    assert np.isfinite(made.assess().metrics["rmse"])


def test_a_transformer_can_code_the_categories_itself():
    coder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    done = tuned(prepare=gb.Prepare(transformer=coder, code_first=False))
    assert "onehotencoder__kind_p" in done.coef().index
    assert done.selection_stability(engine="python", repeats=2).table["frequency"].max() == 1


def test_selecting_among_noise_inside_the_folds_finds_nothing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 401))).rename(columns={400: "y"})
    known, prepare = range(400), gb.Prepare(transformer=SelectKBest(f_regression, k=10))
    done = tuned(frame, known=known, prepare=prepare, split=gb.Split(0), alphas=[0])
    assert done.sweep.fits[0].cvm[-1] > frame["y"].var()


def test_a_formula_learns_its_knots_and_fills_in_each_fold(engine):
    made = study(messy().dropna(subset="b"), formula="y ~ ns(a, df=3) + b:c")
    curve, errors, rows = made.tune([1], engine=engine, **FIT).fits[1].cvm, [], made.development
    for fold in range(1, 6):
        train = made.foldid != fold
        filled = rows.assign(a=rows["a"].fillna(rows["a"][train].median()), gap=rows["a"].isna())
        fit = gb.glmnet("y ~ ns(a, df=3) + b:c + gap", data=filled[train], engine=engine, **FIT)
        errors.append(fit.predict(filled[~train]) - rows[["y"]][~train].to_numpy())
    np.testing.assert_allclose(curve, np.square(np.concatenate(errors)).mean(axis=0), rtol=1e-5)
    assert not made.columns.set_index("column").loc["kind", "used"]


def test_a_factor_in_a_formula_is_pooled_and_filled_as_a_category():
    frame = policies().assign(zone=lambda rows: np.minimum(rows["count"], 5).mask(rows["id"] < 30))
    done = tuned(frame, known=["a", "zone"], formula="a + C(zone)", prepare=gb.Prepare(pool_below=15))
    assert {"C(zone)1", "C(zone)(other)", "C(zone)(missing)"} <= set(done.coef().index)


@pytest.mark.parametrize("formula", [None, "~ . + a:kind + I(b^2)"])
def test_with_nothing_to_learn_the_sweep_is_the_plain_one(formula):
    done = tuned(formula=formula)
    assert done.specification().prepare is None
    rows = done.development
    plain = gb.cv_glmnet(
        f"y {formula or '~ .'}", data=rows[[*KNOWN, "y"]], foldid=done.foldid, nlambda=20, engine="python"
    )
    np.testing.assert_allclose(done.sweep.fits[1].cvm, plain.cvm, rtol=1e-12)


def test_levels_that_every_fold_pools_alike_keep_the_shared_sweep(monkeypatch):
    frame = policies().assign(
        kind=lambda rows: rows["kind"].mask(rows["id"] % 50 < 2, rows["id"].astype(str))
    )
    made = study(frame, prepare=gb.Prepare(pool_below=8))
    expected = by_hand(made, with_pandas(made.prepare), "python")
    monkeypatch.delattr("glmnet_bridge.engines.python.engine.cross_validate_by_fold")
    np.testing.assert_allclose(made.tune([1], engine="python", **FIT).fits[1].cvm, expected, rtol=1e-6)


def test_an_exclude_function_sees_each_folds_filled_training_rows():
    seen = []
    study(messy()).tune([1], engine="python", exclude=lambda x, y, weights: seen.append(x) or [])
    assert sorted({len(x) for x in seen}) == [128, 160]
    assert all(np.isfinite(x).all() for x in seen)


def test_levels_and_gaps_first_seen_in_the_test_rows_cost_nothing():
    frame = policies()
    first, second = held_out(frame, study(frame)).index[:2]
    frame.loc[first, "kind"], frame.loc[second, ["a", "kind"]] = "new", np.nan
    done = tuned(frame.astype({"kind": "category"}))
    result, rows = done.assess(), done.development
    assert "'new' in 1 row(s)" in result.notes[0]
    assert "kindnew" not in done.coef().index
    typical = frame.loc[[first, second]].assign(kind=rows["kind"].mode()[0]).fillna(rows["a"].median())
    np.testing.assert_allclose(result.predicted[:2], done.predict(typical))
    with pytest.warns(gb.GlmnetWarning, match="'new'"):
        done.predict(frame)


@pytest.mark.parametrize(
    ("frame", "prepare", "message"),
    [
        (messy(), gb.Prepare(impute=None), "missing in 'a', 'b', 'kind'"),
        (
            policies().assign(a=lambda rows: rows["a"].mask(rows["id"] == 7, np.inf)),
            None,
            "'a' must be finite",
        ),
        (policies().assign(a=pd.Timestamp("2020-01-01")), None, "Convert it to numbers"),
    ],
)
def test_unusable_predictors_are_refused_at_once(frame, prepare, message):
    with pytest.raises(gb.InputError, match=message):
        study(frame, prepare=prepare)


def test_nullable_and_polars_frames_give_the_same_model():
    import polars

    frame = messy().assign(c=lambda rows: rows["count"].mask(rows["id"] < 20))
    expected = tuned(frame).coef()
    for other in (frame.convert_dtypes(), polars.from_pandas(frame)):
        pd.testing.assert_series_equal(tuned(other).coef(), expected)


def test_nested_folds_learn_their_own_preparation_in_other_processes():
    made = study(messy(), prepare=gb.Prepare(pool_below=8), split=gb.Split(folds=3))
    rows, nested = made.development, made.nested_cv([1], engine="python", n_jobs=2, **FIT)
    train, chosen = made.foldid != 1, nested.table["lambda"][0]
    x = with_pandas(made.prepare)(rows[train], rows)
    predicted = gb.glmnet(x[train], rows["y"][train], engine="python", **FIT).predict(x[~train], chosen)
    assert nested.table["outer"][0] == pytest.approx(
        np.square(predicted - rows["y"][~train]).mean(), rel=1e-5
    )


@pytest.mark.filterwarnings("error")
def test_binned_predictors_and_unused_columns_of_any_kind_pass_quietly():
    odd = {"lists": [[1, 2]] * 300, "date": [{"a": 1}] * 300, "z": 1j, "inf": np.inf, "never": pd.NaT}
    done = tuned(policies().assign(kind=lambda rows: pd.cut(rows["c"], 3), mixed=[1, "a", None] * 100, **odd))
    assert (done.audit().findings, done.assess().notes) == ((), ())
