"""The R engine returns plain R's numbers, except where plain R's are wrong."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from statsmodels.duration.hazard_regression import PHReg

import glmnet_bridge as gb
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.engines.r.engine import REngine
from glmnet_bridge.engines.r.reply import read_path
from glmnet_bridge.engines.r.runtime import script
from glmnet_bridge.models.specification import specify
from tests.datasets import hitters, real, simulate
from tests.rscript import rscript, run_r

pytestmark = pytest.mark.usefixtures("needs_r")

RNG = np.random.default_rng(0)
X, Y = simulate(p=5)
W, FOLDS, OFFSET = RNG.gamma(3, size=120), np.arange(120) % 4 + 1, RNG.normal(size=120) / 3
COUNTS = RNG.poisson(np.exp(np.outer(Y, [-0.3, 0.3, 0]))) + 1
TIME, EVENT = np.ceil(8 * np.exp(-Y / 2)), np.arange(120) % 3 > 0
START, STRATA = np.floor(TIME * RNG.random(120) * 0.8), np.arange(120) % 5 // 3
SURV = "y = Surv(time, event), family = 'cox'"
# For each case, our arguments and R's.
CASES = {
    "weighted": ({"y": Y, "weights": W, "offset": OFFSET}, "y = y, weights = w, offset = offset"),
    "penalty": (
        {
            "y": Y,
            "penalty_factor": [0, 1, 2, 1, 1],
            "exclude": [3],
            "lower_limits": -0.3,
            "upper_limits": 0.3,
        },
        "y = y, penalty.factor = c(0, 1, 2, 1, 1), exclude = 4, lower.limits = -0.3, upper.limits = 0.3",
    ),
    "switches": (
        {"y": Y, "standardize": False, "intercept": False, "grouped": False, "alignment": "fraction"},
        "y = y, standardize = FALSE, intercept = FALSE, grouped = FALSE, alignment = 'fraction'",
    ),
    "auc": (
        {"y": Y > 1, "family": "binomial", "type_measure": "auc", "weights": W},
        "y = y > 1, family = 'binomial', type.measure = 'auc', weights = w",
    ),
    "counts": ({"y": COUNTS[:, :2], "family": "binomial"}, "y = counts[, 1:2], family = 'binomial'"),
    "classes": (
        {"y": COUNTS, "family": "multinomial", "type_multinomial": "grouped", "weights": W},
        "y = counts, family = 'multinomial', type.multinomial = 'grouped', weights = w",
    ),
    "responses": (
        {"y": COUNTS, "family": "mgaussian", "standardize_response": True},
        "y = counts, family = 'mgaussian', standardize.response = TRUE",
    ),
    "gamma": ({"y": TIME, "family": "gamma"}, "y = time, family = Gamma('log')"),
    "relaxed": ({"y": Y, "relax": True, "gamma": [0, 0.5]}, "y = y, relax = TRUE, gamma = c(0, 0.5)"),
    "cox": ({"y": gb.Surv(TIME, EVENT), "family": "cox", "weights": W}, f"{SURV}, weights = w"),
    "cox_c": (
        {"y": gb.Surv(TIME, EVENT), "family": "cox", "type_measure": "C"},
        f"{SURV}, type.measure = 'C'",
    ),
    "cox_efron": (
        {"y": gb.Surv(TIME, EVENT), "family": "cox", "cox_ties": "efron"},
        f"{SURV}, cox.ties = 'efron'",
    ),
    "cox_spells": (
        {"y": gb.Surv(TIME, EVENT, START, STRATA), "family": "cox"},
        "y = stratifySurv(Surv(start, time, event), strata), family = 'cox'",
    ),
}


@pytest.fixture(scope="module")
def plain(needs_r):
    data = {"x": X, "y": Y, "w": W, "folds": FOLDS, "offset": OFFSET, "counts": COUNTS}
    data |= {"time": TIME, "event": EVENT, "start": START, "strata": STRATA}
    code = ""
    for name, (_, arguments) in CASES.items():
        code += f"""
        cv <- cv.glmnet(x, {arguments}, alpha = 0.7, nlambda = 12, foldid = folds, thresh = 1e-16)
        beta <- cv$glmnet.fit$beta
        emit("{name}_beta", if (is.list(beta)) beta[[2]] else beta)
        emit("{name}_curve", c(cv$lambda, cv$cvm, cv$cvsd, cv$glmnet.fit$dev.ratio))
        emit("{name}_blends", unlist(lapply(cv$relaxed$statlist, function(scores) scores$cvm)))
        glmnet.control(epsnr = 1e-15, mxitnr = 200)
        """
    return run_r(code, **data)


def is_reference(info):
    return info.version.startswith("glmnet 5")


@pytest.mark.parametrize("name", CASES)
def test_cross_validation_is_plain_rs(plain, needs_r, name):
    if name.startswith("cox") and not is_reference(needs_r):
        pytest.skip("glmnet 4.1's own Cox numbers are not the reference")
    cv = gb.cv_glmnet(X, alpha=0.7, nlambda=12, foldid=FOLDS, thresh=1e-16, engine="r", **CASES[name][0])
    fit = cv.glmnet_fit
    assert_allclose(
        np.concatenate([cv.lambdas, cv.cvm, cv.cvsd, fit.dev_ratio]), plain[f"{name}_curve"], 1e-7, 1e-9
    )
    assert_allclose(fit.beta[1] if fit.beta.ndim == 3 else fit.beta, plain[f"{name}_beta"], atol=1e-7)
    assert_allclose(np.ravel([curve.cvm for curve in cv.relaxed.values()]), plain[f"{name}_blends"])
    for choice in map(cv.choice, ("min", "1se")):
        curve = cv.curve_of(choice)
        assert np.average(curve.fold_losses[:, choice.position], weights=curve.fold_weights) == pytest.approx(
            choice.cvm
        )


def test_hitters_gives_rs_published_losses_and_the_plain_script_the_same(tmp_path):
    x, y = hitters()
    sweep = gb.alpha_sweep(x, y, seed=1, engine="r")
    assert sweep.table["cvm"].round().tolist() == [113_880, 113_540, 113_582]
    x.assign(Salary=y).to_csv(tmp_path / "hitters.csv")
    pd.DataFrame({"fold": sweep.foldid - 1}).to_csv(tmp_path / "folds.csv", index=False)
    done = rscript(tmp_path, script("alpha_sweep.R"), "hitters.csv", "Salary", "folds.csv")
    table = pd.read_csv(io.StringIO(done.stdout))
    pd.testing.assert_frame_equal(table, sweep.table[table.columns], check_dtype=False, rtol=1e-10)
    refused = rscript(tmp_path, script("alpha_sweep.R"), "hitters.csv", "Wage", "folds.csv")
    assert (refused.returncode, "Wage" in refused.stderr) == (2, True)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_cox_with_a_column_far_from_zero_and_late_ties_matches_phreg(storage):
    data = real("survival", "rotterdam").iloc[::6]
    x, time = data[["year", "age", "nodes"]].to_numpy(float), 300 * np.ceil(data["dtime"].to_numpy() / 300)
    y = gb.Surv(time, data["death"].to_numpy())
    fit = gb.glmnet(storage(x), y, "cox", lambdas=[0.01, 0], thresh=1e-16, engine="r")
    assert_allclose(fit.coef(s=0), PHReg(time, x - x.mean(axis=0), data["death"]).fit().params, rtol=1e-5)


def test_efron_is_used_or_refused(needs_r):
    def fit():
        return gb.glmnet(
            X, gb.Surv(TIME, EVENT), "cox", cox_ties="efron", lambdas=[0], thresh=1e-16, engine="r"
        )

    if is_reference(needs_r):
        assert_allclose(fit().coef(s=0), PHReg(TIME, X, EVENT, ties="efron").fit().params, atol=1e-6)
    else:
        with pytest.raises(gb.InputError, match="needs glmnet 5"):
            fit()


@pytest.mark.parametrize("options", [{"nlambda": 1}, {"nlambda": 2}, {"pmax": 1}, {"maxit": 1}])
@pytest.mark.filterwarnings("ignore::glmnet_bridge.ConvergenceWarning")
def test_a_very_short_path_starts_at_the_true_lambda_max(options):
    largest = np.abs((X - X.mean(axis=0)).T @ Y / X.std(axis=0)).max() / 120
    assert gb.glmnet(X, Y, engine="r", **options).lambdas[0] == pytest.approx(largest)


def test_one_column_is_soft_thresholding():
    x = X[:, :1]
    slope, spread = np.cov(x[:, 0], Y, bias=True)[0, 1] / x.std(), x.std()
    for matrix in (x, sparse.csr_array(x)):
        fit = gb.glmnet(matrix, Y, lambdas=[0.1], penalty_factor=[3], engine="r")
        assert_allclose(fit.beta, [[(slope - 0.1) / spread]])


def test_family_objects_obey_dfmax_and_pmax_as_built_in_families_do():
    x, y = simulate("poisson", p=12)
    built_in, other = (gb.glmnet(x, y, name, dfmax=3, engine="r") for name in ("poisson", "poisson()"))
    assert_allclose(other.lambdas, built_in.lambdas)
    with pytest.warns(gb.ConvergenceWarning, match="pmax"):
        assert gb.glmnet(x, y, "poisson()", pmax=3, engine="r").df.max() == 3


@pytest.mark.parametrize(
    "family", ["probit", "tweedie(power=1.5)", "negative_binomial(theta=2)", "gaussian()"]
)
def test_a_tight_thresh_buys_accuracy_without_a_warning(family):
    with warnings.catch_warnings(action="error"):
        fit = gb.glmnet(*simulate(family, p=4), family, 0.5, nlambda=6, thresh=1e-14, engine="r")
    assert gb.optimality(fit)["residual"].max() < 2e-6


def test_control_holds_for_one_call_only():
    before = gb.glmnet(X, Y, engine="r")
    assert len(before.lambdas) < len(gb.glmnet(X, Y, control={"fdev": 0}, engine="r").lambdas) == 100
    assert gb.glmnet(X, Y, control={"devmax": 0.2}, dfmax=4, thresh=0.1, engine="r").dev_ratio[-2] < 0.2
    assert_array_equal(gb.glmnet(X, Y, engine="r").beta, before.beta)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_maxit_gives_the_converged_part_or_an_error(family):
    with pytest.warns(gb.ConvergenceWarning, match="maxit=60") as caught:
        short = gb.glmnet(X, TIME, family, maxit=60, engine="r")
    assert len(caught) == 1
    assert_array_equal(short.beta, gb.glmnet(X, TIME, family, engine="r").beta[:, : len(short.lambdas)])
    with pytest.raises(gb.EngineError, match="first lambda"):
        gb.cv_glmnet(X, TIME, family, lambdas=[0.01, 0.001], maxit=1, foldid=FOLDS, engine="r")


def test_a_failed_refit_is_not_passed_on_as_an_empty_model():
    x = simulate(n=40, p=12, seed=1)[0]
    options = {"relax": True, "nlambda": 10, "lambda_min_ratio": 0.1, "engine": "r"}
    maxit = gb.glmnet(x, x[:, 0] + x[:, 1] > 0, "binomial", **options).npasses + 1
    with pytest.warns(gb.ConvergenceWarning, match="refits"):
        path = gb.glmnet(x, x[:, 0] + x[:, 1] > 0, "binomial", maxit=maxit, **options).path
    assert path.relaxed.coefs[:, :, 1:].any(axis=(0, 1)).all()


def test_rs_warnings_and_errors_arrive_typed():
    with pytest.warns(gb.RWarning, match="fewer than 8"):
        gb.glmnet(X, np.arange(120) < 5, "binomial", nlambda=5, engine="r")
    unchecked = specify(X, Y, "gaussian", {}).problem.with_settings(lambda_min_ratio=2.0)
    with pytest.raises(gb.EngineError, match=r"R's glmnet failed: lambda\.min\.ratio"):
        REngine().fit_paths(unchecked, [1.0])
    assert gb.glmnet(X, Y, engine="r").engine == "r"


def test_folds_and_measures_that_cv_glmnet_lacks():
    splits = [(np.arange(end), np.arange(end, end + 30)) for end in (30, 60, 90)]
    options = {"lambdas": [0.3, 0.1], "engine": "r"}
    cv = gb.cv_glmnet(X, Y, foldid=Folds.from_splits(120, splits), type_measure="rmse", **options)
    errors = [gb.glmnet(X[a], Y[a], **options).predict(X[b]) - Y[b, None] for a, b in splits]
    assert_allclose(cv.cvm, np.sqrt(np.mean(np.square(errors), axis=1)).mean(axis=0))


def test_kept_predictions_are_those_of_the_folds_fits():
    options = {"family": "multinomial", "lambdas": [0.05, 0.01], "engine": "r"}
    cv, held = gb.cv_glmnet(X, COUNTS, foldid=FOLDS, keep=True, **options), FOLDS == 2
    assert_allclose(cv.fit_preval[held], gb.glmnet(X[~held], COUNTS[~held], **options).predict(X[held]))


def test_a_constant_sparse_column_gives_the_dense_answer():
    x, options = np.column_stack([X, np.ones(120)]), {"intercept": False, "standardize": False, "engine": "r"}
    assert_allclose(
        gb.glmnet(sparse.csr_array(x), Y, **options).beta, gb.glmnet(x, Y, **options).beta, atol=1e-9
    )


def test_the_gaussian_log_link_takes_negative_outcomes():
    fit = gb.glmnet(X, Y, "gaussian(link=log)", nlambda=5, thresh=1e-14, engine="r")
    assert Y.min() < 0
    assert gb.optimality(fit)["residual"].max() < 1e-5


@pytest.mark.parametrize(("dev_ratio", "slope"), [(np.nan, 0.0), (0.5, 9.9e35), (0.5, np.nan)])
def test_a_path_ends_before_a_point_where_r_diverged(dev_ratio, slope):
    beta = {"i": np.array([0, 0]), "p": np.array([0, 0, 1, 2]), "x": np.array([0.5, slope])}
    fit = {"lambda": np.array([3.0, 2.0, 1.0]), "dev.ratio": np.array([0, 0.2, dev_ratio]), "beta": [beta]}
    fit |= {"a0": np.zeros(3), "nulldev": np.ones(1), "npasses": np.ones(1)}
    with pytest.warns(gb.ConvergenceWarning, match="lambda number 3"):
        assert read_path(fit, specify(X, Y, "gaussian", {}).problem).lambdas.tolist() == [3, 2]
