import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formulaic import model_matrix
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import glmnet_bridge as gb
from glmnet_bridge.data.formulas.formula import Formula
from tests.datasets import real
from tests.rscript import run_r


def policies(n=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n),
            "car.power": rng.gamma(4, 20, n),
            "region": rng.choice(["north", "east", "south"], n),
            "class": rng.choice(["a", "b"], n),
            "zone": rng.integers(1, 4, n),
            "prior": rng.exponential(size=n) * (rng.random(n) < 0.5),
            "exposure": rng.uniform(0.2, 1, n),
        }
    )
    rate = np.exp(frame["age"] / 50 + (frame["region"] == "north") / 2)
    return frame.assign(y=rng.poisson(rate * frame["exposure"]))


def design(text, frame, **options):
    return Formula.parse(text, frame.columns).learn(frame, **options)


AS_IN_R = [
    "y ~ .",
    "y ~ . - 1",
    "y ~ . - zone - region + log(age)",
    "y ~ 0 + age + class * region",
    "y ~ age:region + class",
    "y ~ region:class",
    "y ~ region/age",
    "y ~ age %in% region",
    "y ~ class:age + age + region * class * factor(zone)",
    "y ~ (age + region + class + prior)^3 - age:prior",
    "y ~ .^2",
    "y ~ I(1 + age^2/10) + I((1 + age)^2) + I(-age^2) + sqrt(car.power) + I(zone%%2)",
    "y ~ pmin(age, 60) + ifelse(age > 30 & zone != 2 | prior > 1, car.power, 0)",
    'y ~ ifelse(region == "north", 1, 0) + relevel(factor(region), ref = "south")',
    "y ~ cut(age, c(0, 30, 50, 100)) + factor(zone, levels = c(3, 1, 2))",
    "y ~ bs(age, df = 6) + bs(car.power, knots = c(60, 90), degree = 2):class",
    "y ~ ns(age, df = 4) * class + ns(car.power, knots = 70) + ns(prior, 1)",
    "y ~ poly(age, 3):poly(car.power, 2) + poly(prior, 2, raw = TRUE) + scale(exposure)",
]


@pytest.fixture(scope="module")
def r_matrices(needs_r):
    # The new rows reach beyond the training range.
    new = policies(40, seed=1).assign(age=np.linspace(5, 100, 40))
    code = f"""
    for (text in c({", ".join(map(json.dumps, AS_IN_R))})) {{
      frame <- model.frame(as.formula(text), train); frozen <- terms(frame)
      x <- model.matrix(frozen, model.frame(frozen, new, xlev = .getXlevels(frozen, frame)))
      x <- x[, colnames(x) != "(Intercept)", drop = FALSE]
      emit(text, x); emit(paste("names", text), colnames(x))
    }}"""
    return new, run_r(code, train=policies(), new=new)


@pytest.mark.parametrize("text", AS_IN_R)
def test_new_rows_get_the_matrix_and_names_of_r(text, r_matrices):
    new, expected = r_matrices
    encoder = design(text, policies())
    assert list(encoder.names) == list(expected[f"names {text}"])
    assert_allclose(encoder.transform(new), expected[text], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("term", ["cr(age, df=5)", "cc(age, df=4)", "center(age)", "np.log(age)"])
def test_formulaic_functions_give_formulaic_values(term):
    train, new = policies(), policies(20, seed=1)
    expected = model_matrix(f"0 + {term}", train).model_spec.get_model_matrix(new)
    assert_allclose(design(term, train).transform(new), expected, atol=1e-12)


@pytest.mark.parametrize("term", ["bs(prior, df=8)", "ns(prior, df=5)", "ns(-prior, df=5)"])
def test_a_heap_of_zeros_leaves_a_spline_finite(term):
    assert np.isfinite(design(term, policies()).transform(policies(seed=1))).all()


def test_a_frequency_model_equals_r_with_named_columns(engine, needs_r):
    frame = policies().assign(w=np.tile([1, 2, 3], 50), fold=np.resize([1, 2, 3, 4], 150))
    expected = run_r(
        """x <- model.matrix(~ age + car.power + region + class + zone + prior + age:region, d)[, -1]
        cv <- cv.glmnet(x, d$y, family = "poisson", weights = d$w, offset = log(d$exposure),
                        foldid = d$fold, thresh = 1e-14)
        emit("cvm", cv$cvm)
        emit("mean", predict(cv, x, s = "lambda.min", newoffset = log(d$exposure), type = "response"))""",
        d=frame,
    )
    options = {"family": "poisson", "weights": "w", "foldid": "fold", "thresh": 1e-14, "engine": engine}
    cv = gb.cv_glmnet("y ~ . + age:region + offset(log(exposure))", data=frame, **options)
    assert_allclose(cv.cvm, expected["cvm"], rtol=5e-6)
    new = frame.drop(columns=["y", "w", "fold"]).iloc[:, ::-1]
    assert_allclose(cv.predict(new, "lambda.min", "response"), expected["mean"][:, 0], rtol=1e-5)


def test_an_offset_follows_the_new_rows_unless_it_is_given():
    frame = policies().assign(log_exposure=lambda f: np.log(f["exposure"]))
    fit = gb.glmnet("y ~ age", data=frame, family="poisson", offset="log_exposure", engine="python")
    rate = fit.predict(frame[["age"]], 0.01, "response", newoffset=np.zeros(150))
    assert_allclose(fit.predict(frame, 0.01, "response"), rate * frame["exposure"])
    with pytest.raises(gb.InputError, match="lack the column 'log_exposure'"):
        fit.predict(frame[["age"]], 0.01)


def test_every_door_takes_a_formula(needs_r):
    frame, text = policies(), "y ~ age + C(zone) + age:car.power"
    x = pd.get_dummies(frame[["age", "zone"]], columns=["zone"], drop_first=True)
    x["product"] = frame["age"] * frame["car.power"]
    options = {"seed": 1, "nfolds": 4, "alphas": (0.5, 1)}
    plain = gb.alpha_sweep(x, frame["y"], engine="python", **options)
    sweep = gb.alpha_sweep(text, data=pl.from_pandas(frame), engine="python", **options)
    assert_allclose(pickle.loads(pickle.dumps(sweep)).predict(frame), plain.predict(x))
    assert gb.compare_engines(text, data=frame, **options).agree


def test_survival_outcomes_and_strata():
    cgd = real("survival", "cgd")
    y = gb.Surv(cgd["tstop"], cgd["status"], cgd["tstart"], cgd["sex"] + cgd["inherit"])
    expected = gb.glmnet(cgd[["treat", "age"]], y, "cox", engine="python")
    text = "Surv(tstart, tstop, status == 1) ~ treat + age + strata(sex, inherit)"
    assert_allclose(gb.glmnet(text, data=cgd, family="cox", engine="python").beta, expected.beta, atol=1e-9)


@pytest.mark.parametrize("left", ["cbind(y, prior)", "y + prior"])
def test_several_outcomes(left):
    frame = policies()
    expected = gb.glmnet(
        frame.drop(columns=["y", "prior"]), frame[["y", "prior"]], "mgaussian", engine="python"
    )
    fit = gb.glmnet(f"{left} ~ .", data=frame, family="mgaussian", engine="python")
    pd.testing.assert_frame_equal(fit.coef(0.05), expected.coef(0.05))


def test_binomial_counts_must_name_the_event():
    options = {"data": real("datasets", "esoph"), "family": "binomial", "engine": "python"}
    with pytest.raises(gb.InputError, match="event="):
        gb.glmnet("cbind(ncases, ncontrols) ~ alcgp", **options)
    fit = gb.glmnet("cbind(ncases, ncontrols) ~ alcgp", event="ncases", **options)
    assert fit.a0[0] == pytest.approx(
        np.log(options["data"]["ncases"].sum() / options["data"]["ncontrols"].sum())
    )


def test_minus_one_removes_the_intercept_unless_it_is_asked_for():
    options = {"data": policies(), "engine": "python"}
    assert not gb.glmnet("y ~ region - 1", **options).a0.any()
    fit = gb.glmnet("y ~ region - 1", intercept=True, **options)
    assert fit.a0.all()
    assert fit.feature_names == ("regioneast", "regionnorth", "regionsouth")


def test_arguments_can_name_a_term():
    fit = gb.glmnet(
        "log1p(y) ~ bs(age, df=4) + zone", data=policies(), exclude=["bs(age, df=4)"], engine="python"
    )
    assert not fit.beta[:4].any()
    assert fit.beta[4].any()


def test_knots_come_from_the_given_rows_and_levels_from_all():
    frame = policies()
    rows = np.flatnonzero(frame["region"] != "south")
    encoder = design("ns(age, 3) + region", frame, rows=rows)
    assert encoder.names[3:] == ("regionnorth", "regionsouth")
    assert_allclose(encoder.transform(frame)[:, :3], design("ns(age, 3)", frame.iloc[rows]).transform(frame))


@given(st.lists(st.integers(0, 149), max_size=5))
def test_a_row_is_coded_alike_in_any_company(rows):
    frame = policies()
    encoder = design("scale(age):C(zone, ref=2) + poly(prior, 2) + ns(car.power, 3) * region", frame)
    assert_allclose(encoder.transform(frame.iloc[rows]), encoder.transform(frame)[rows], atol=1e-14)


@pytest.mark.parametrize(
    "term",
    ["age", "ns(age, 3)", "cr(age, 3)", "I(age > 40)", "age:class", "C(region)", "I(region == 'east')"],
)
def test_a_missing_value_is_refused_at_the_fit_and_missing_in_predictions(term):
    frame = policies()
    gaps = frame.assign(
        age=frame["age"].mask(frame.index == 7), region=frame["region"].mask(frame.index == 7)
    )
    with pytest.raises(gb.InputError, match="1 of 150 rows, first in the row with index 7"):
        gb.glmnet(f"y ~ zone + {term}", data=gaps, engine="python")
    fit = gb.glmnet(f"y ~ zone + {term}", data=frame, lambdas=[0], engine="python")
    assert np.flatnonzero(np.isnan(fit.predict(gaps, 0))).tolist() == [7]


@pytest.mark.parametrize(("term", "change"), [("region", {"region": "west"}), ("C(zone)", {"zone": 9})])
def test_an_unseen_level_is_an_error(term, change):
    with pytest.raises(gb.InputError, match="knows only the levels"):
        design(term, policies()).transform(policies().assign(**change))


@pytest.mark.parametrize(
    "term",
    [
        "open('{marker}', 'w')",
        "I(age + open('{marker}', 'w').write('x'))",
        "{{age.tofile('{marker}')}}",
        "np.save('{marker}', age)",
        "log(age, out=age)",
        "I([v for v in age])",
        "I((lambda: age)())",
        "I(age[0])",
        "I(f'{{age}}')",
        "I(age := 1)",
        "log(*age)",
        "I(age * 'a')",
        "I(age + 9**9**9**9)",
        "I(" + "-" * 900 + "age)",
    ],
)
def test_only_listed_syntax_runs(term, tmp_path):
    frame = policies()
    with pytest.raises(gb.InputError):
        gb.glmnet("y ~ " + term.format(marker=(tmp_path / "ran").as_posix()), data=frame, engine="python")
    assert not list(tmp_path.iterdir())
    pd.testing.assert_frame_equal(frame, policies())


def test_a_column_name_is_never_an_expression():
    frame = policies()[["y", "age"]].assign(**{"log(age)": 1.0, "a`b + 1": 2.0})
    assert design("y ~ .", frame).transform(frame)[0, 1:].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0 ~ .^3", "expands too far"),
        ("x0 ~ " + "*".join(f"x{i}" for i in range(1, 60)), "expands too far"),
        ("x0 ~ C(x1):C(x2):C(x3)", "more than 100,000 columns"),
        ("x0 ~ " + ":".join(f"bs(x{i}, 90)" for i in range(1, 20)), "more than 100,000 columns"),
        ("x0 ~ bs(x1, df=1e9)", "between 3 and 100"),
        ("x0 ~ " + "(" * 3000 + "x1" + ")" * 3000, "4,000 parts"),
    ],
    ids=range(6),
)
def test_an_exploding_formula_is_refused(text, message):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 100))).add_prefix("x")
    with pytest.raises(gb.InputError, match=message):
        gb.glmnet(text, data=frame, engine="python")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y ~ agee", {}, "Did you mean 'age'"),
        ("y ~ lgo(age)", {}, "Did you mean 'log'"),
        ("y ~ log(region)", {}, "arithmetic on text"),
        ("y ~ log(prior)", {}, "infinite.*'log\\(prior\\)'"),
        ("y ~ C(region, ref='nort')", {}, "Did you mean 'north'"),
        ("log1p(y) ~ y + age", {}, "also among the predictors"),
        ("y ~ 1", {}, "no predictor"),
        ("~ age", {}, "outcome once"),
        ("y / exposure ~ age", {}, "I\\(a / b\\)"),
        ("scale(y) ~ age", {}, "each row alone"),
        ("y ~ age:offset(prior)", {}, "interaction"),
        ("y ~ age + strata(zone)", {}, "needs it there"),
        ("y ~ age + offset(prior)", {"offset": "exposure"}, "both in the formula"),
        ("y ~ age", {"weights": "exposur"}, "Did you mean 'exposure'"),
        ("y ~ age", {"data": None}, "go together"),
    ],
)
def test_mistakes_are_explained(text, options, message):
    with pytest.raises(gb.InputError, match=message):
        gb.glmnet(text, **{"data": policies(), "engine": "python", **options})


_PIECES = [
    "age",
    "region",
    "y",
    ".",
    "log(",
    "C(",
    "bs(",
    "c(",
    "cut(",
    "offset(",
    "ifelse(",
    "'a'",
    "2",
    "0",
    "%in%",
]


@given(st.randoms(use_true_random=False))
def test_any_text_gives_a_matrix_or_an_input_error(random):
    frame = policies(20)
    for _ in range(20):
        text = "".join(random.choices([*_PIECES, *"++-*:/^(),=~`[]{}) "], k=random.randint(0, 7)))
        text += ")" * (text.count("(") - text.count(")"))
        try:
            encoder = design(f"y ~ {text}", frame)
            assert encoder.transform(frame).shape == (20, len(encoder.names))
        except gb.InputError:
            continue


def test_formulaics_spellings_of_a_name_and_a_baseline():
    data = pd.DataFrame({"y": [1.0, 3, 2, 5], "car age": [1.0, 2, 3, 5], "g": list("abab")})
    fit = gb.glmnet("y ~ Q('car age') + C(g, contr.treatment('b'))", data=data, engine="python")
    assert fit.feature_names == ("car age", "C(g, contr.treatment('b'))a")
    assert fit.encoder.transform(data).tolist() == [[1, 1], [2, 0], [3, 1], [5, 0]]
