import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glmnet_bridge as gb
from tests.datasets import real
from tests.rscript import run_r

PREDICTORS = ["age", "height", "weight"]
TIMES = [1, 5, 10, 20, 30]
# Each kind of data: whether it has start times, strata, and weights with an offset.
KINDS = {"plain": (0, 0, 0), "weighted": (0, 0, 1), "strata": (0, 1, 0), "start": (1, 0, 0), "all": (1, 1, 1)}


def cgd():
    frame = real("survival", "cgd")
    rng = np.random.default_rng(0)
    # Rounding makes heavy ties. glmnet 4.1 itself mishandles ties at times from 256 on.
    start, stop = frame["tstart"] / 10, np.ceil(frame["tstop"] / 10)
    return frame.assign(
        tstart=start, tstop=stop, w=rng.uniform(0.5, 2, len(frame)), o=rng.normal(0, 0.3, len(frame))
    )


def arguments(kind):
    (start, strata, weighted), d = KINDS[kind], cgd()
    y = gb.Surv(d["tstop"], d["status"], d["tstart"] if start else None, d["sex"] if strata else None)
    return d, y, {"weights": d["w"], "offset": d["o"]} if weighted else {}


@pytest.fixture(scope="module")
def from_r(needs_r):
    code = [
        'x <- as.matrix(d[c("age", "height", "weight")]); x <- scale(x, scale = FALSE); eta <- x[, 1] / 20'
    ]
    code.append("glmnet.control(epsnr = 1e-14, mxitnr = 200)")
    for kind, (start, strata, weighted) in KINDS.items():
        given = "weights = d$w, offset = d$o," if weighted else ""
        new = "newoffset = d$o[i]," * weighted + "newstrata = as.integer(factor(d$sex))[i]," * strata
        # For (start, stop] rows alone, R's mean row ignores the weights, so there it is given ours.
        mean = "newx = rbind(d$w %*% x, d$w %*% x) / sum(d$w), newstrata = 1:2, "
        mean = f"{mean}newoffset = rep(weighted.mean(d$o, d$w), 2)," * start * weighted
        code.append(f"""
        y <- Surv({"d$tstart," * start} d$tstop, d$status); w <- {"d$w" if weighted else "rep(1, nrow(d))"}
        {'emit("C ' + kind + '", Cindex(eta, y, w))'}
        {"y <- stratifySurv(y, as.integer(factor(d$sex)))" * strata}
        for (ties in c("breslow", if (packageVersion("glmnet") >= "5") "efron")) {{
          key <- function(what) paste(what, "{kind}", ties)
          tied <- if (packageVersion("glmnet") >= "5") list(cox.ties = ties)
          for (std in c(TRUE, FALSE)) {{
            apply_to <- function(f, ...) as.vector(do.call(f, c(list(eta, y, std.weights = std, ...), tied)))
            emit(key(paste("deviance", std)), apply_to(coxnet.deviance, weights = w))
            emit(key(paste("gradient", std)), apply_to(coxgrad, w = w))
          }}
          fit <- glmnet(x, y, "cox", {given} lambda = c(0.05, 0.01), thresh = 1e-14, cox.ties = ties)
          at_times <- function(curve) as.vector(summary(curve, times = c{tuple(TIMES)}, extend = TRUE)$surv)
          i <- c(1, 6, 12)
          emit(key("curves"), at_times(survfit(fit, s = 0.01, x = x, y = y, {given} {new} newx = x[i, ])))
          emit(key("mean"), at_times(survfit(fit, {given} {mean} s = 0.01, x = x, y = y)))
        }}""")
    return run_r("\n".join(code), d=cgd())


@pytest.fixture(params=["breslow", "efron"])
def ties(request, from_r):
    if f"curves plain {request.param}" not in from_r:
        pytest.skip("Efron's ties need glmnet 5.")
    return request.param


@pytest.mark.parametrize("kind", KINDS)
def test_deviance_gradient_and_c_index_equal_r(kind, ties, from_r):
    d, y, given = arguments(kind)
    eta, weights = d["age"] / 20, given.get("weights")
    assert gb.c_index(eta, y, weights) == pytest.approx(from_r[f"C {kind}"].item())
    for std in (True, False):
        options, key = {"std_weights": std, "cox_ties": ties}, f"{str(std).upper()} {kind} {ties}"
        assert_allclose(gb.cox_gradient(eta, y, weights, **options), from_r[f"gradient {key}"], atol=1e-12)
        both = gb.cox_deviance(np.column_stack([eta, eta]), y, weights, **options)
        assert_allclose(both, from_r[f"deviance {key}"].item())


@pytest.mark.parametrize("kind", KINDS)
def test_survival_curves_equal_r(kind, ties, engine, from_r):
    d, y, given = arguments(kind)
    fit = gb.glmnet(
        d[PREDICTORS], y, "cox", lambdas=[0.05, 0.01], thresh=1e-14, cox_ties=ties, engine=engine, **given
    )
    new = d.iloc[[0, 5, 11]]
    options = {
        "newoffset": new["o"] if given else None,
        "newstrata": None if y.strata is None else new["sex"],
    }
    curves = gb.survfit(fit, new, 0.01, times=TIMES, **options)
    assert list(curves.columns) == [0, 5, 11]
    assert_allclose(curves.to_numpy().ravel("F"), from_r[f"curves {kind} {ties}"], atol=2e-6)
    assert_allclose(
        gb.survfit(fit, s=0.01, times=TIMES).to_numpy().ravel("F"), from_r[f"mean {kind} {ties}"], atol=2e-6
    )


def test_the_null_model_gives_the_nelson_aalen_curve():
    y = gb.Surv([1, 2, 2, 3, 4], [1, 1, 1, 0, 1])
    fit = gb.glmnet(np.array([[1.0], [3], [2], [0], [5]]), y, "cox", nlambda=3, engine="python")
    curve = gb.survfit(fit, s=1e3, ties="breslow")["survival"]
    assert list(curve.index) == [1, 2, 3, 4]
    assert_allclose(-np.log(curve), np.cumsum([1 / 5, 2 / 4, 0, 1]))


def test_a_model_without_its_rows_asks_for_them():
    d, y, given = arguments("all")
    cv = gb.cv_glmnet(d[PREDICTORS], y, "cox", nfolds=3, seed=1, engine="python", **given)
    loaded = pickle.loads(pickle.dumps(cv))
    with pytest.raises(gb.InputError, match="x= and y="):
        gb.survfit(loaded)
    assert_allclose(gb.survfit(loaded, x=d, y=y, **given), gb.survfit(cv.glmnet_fit, s=cv.lambda_1se))


def test_mistakes_are_explained():
    d, y, _ = arguments("strata")
    fit = gb.glmnet(d[PREDICTORS], y, "cox", engine="python")
    for options, message in [
        ({"s": None}, "one lambda"),
        ({"newx": d[:1]}, "newstrata"),
        ({"newx": d[:1], "newstrata": ["other"]}, "knows only the levels 'female', 'male'"),
        ({"x": d}, "both x= and y="),
    ]:
        with pytest.raises(gb.InputError, match=message):
            gb.survfit(fit, **{"s": 0.01, **options})
