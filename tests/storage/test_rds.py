import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glmnet_bridge as gb
from tests.datasets import hitters, simulate
from tests.rscript import run_r

OURS = {
    **{name: {"family": name} for name in ("gaussian", "binomial", "poisson", "multinomial", "mgaussian")},
    "cox": {"family": "cox", "cox_ties": "efron", "type_measure": "C"},
    "grouped": {"family": "multinomial", "type_multinomial": "grouped", "alpha": 0.5},
    "gamma": {"family": "gamma", "type_measure": "rmse"},
    "probit": {"family": "probit"},
    "tweedie": {"family": "tweedie(power=1.5)"},
    "relaxed": {"family": "binomial", "relax": True, "type_measure": "auc"},
    "relaxed_classes": {"family": "multinomial", "relax": True},
    "offset": {"family": "poisson", "offset": np.linspace(-1, 1, 120)},
}
X = simulate(p=4)[0]
THEIRS = {
    "gaussian": "y, alpha = 0.5",
    "binomial": "factor(y > 1, labels = c('no', 'yes')), family = 'binomial', type.measure = 'auc'",
    "poisson": "round(exp(y / 2)), family = 'poisson', offset = offset",
    "multinomial": "cut(y, c(-Inf, 0, 2, Inf), c('a', 'b', 'c')), family = 'multinomial', keep = TRUE",
    "mgaussian": "cbind(u = y, v = y^2), family = 'mgaussian'",
    "cox": "Surv(exp(y), rep(1, 120)), family = 'cox', type.measure = 'C'",
    "gamma": "exp(y / 2), family = Gamma('log')",
    "probit": "as.numeric(y > 1), family = binomial('probit')",
    "relaxed": "y, relax = TRUE",
}


def fit_ours(name):
    x, y = simulate(OURS[name]["family"], p=4)
    return gb.cv_glmnet(x, y, nfolds=3, seed=1, nlambda=15, engine="python", **OURS[name])


def r_answers(name, offset):
    return f"""
    emit("{name}_mean", predict(cv, x, s = "lambda.min", type = "response", newoffset = {offset}))
    emit("{name}_link", predict(cv, x, newoffset = {offset}))
    emit("{name}_path", predict(cv$glmnet.fit, x, newoffset = {offset}))
    slopes <- coef(cv)
    emit("{name}_coef", if (is.list(slopes)) do.call(cbind, slopes) else slopes)
    emit("{name}_cvm", cv$cvm)
    """


def assert_same_answers(cv, answers, name, offset):
    for key, ours in {
        "mean": cv.predict(X, "lambda.min", "response", offset),
        "link": cv.predict(X, newoffset=offset),
        "path": cv.glmnet_fit.predict(X, newoffset=offset),
        "coef": cv.coef().to_numpy(),
        "cvm": cv.cvm,
    }.items():
        assert_allclose(
            ours, answers[f"{name}_{key}"].reshape(ours.shape), rtol=1e-9, atol=1e-11, err_msg=key
        )


@pytest.fixture(scope="module")
def written(needs_r, tmp_path_factory):
    folder, fits, code = tmp_path_factory.mktemp("to_r"), {name: fit_ours(name) for name in OURS}, ""
    for name, cv in fits.items():
        gb.write_rds(cv, folder / f"{name}.rds")
        code += f'cv <- readRDS("{name}.rds"); plot(cv); plot(cv$glmnet.fit); print(cv); print(cv$glmnet.fit)'
        code += r_answers(name, "offset" if name == "offset" else "NULL")
    code += 'emit("class", as.numeric(predict(readRDS("binomial.rds"), x, type = "class")))'
    return fits, run_r(code, folder, x=X, offset=OURS["offset"]["offset"])


@pytest.fixture(scope="module")
def saved(needs_r, tmp_path_factory):
    folder = tmp_path_factory.mktemp("from_r")
    code = "offset <- seq(-1, 1, length = 120); set.seed(1)\n"
    for name, arguments in THEIRS.items():
        code += f'cv <- cv.glmnet(x, {arguments}, nfolds = 3, nlambda = 12); saveRDS(cv, "{name}.rds")'
        code += r_answers(name, "offset")
    code += """
    colnames(x) <- c("âge", "b", "c", "d"); mix <- 0.3
    fit <- glmnet(x, y, alpha = mix); emit("named", drop(predict(fit, x, s = 0.1)))
    for (way in c("xz", "bzip2")) saveRDS(fit, paste0(way, ".rds"), compress = way)
    saveRDS(fit, "plain.rds", compress = FALSE); saveRDS(lm(y ~ x), "lm.rds")
    saveRDS(glmnet(x, y > 1, family = binomial("cauchit"), nlambda = 3), "cauchit.rds")
    """
    return folder, run_r(code, folder, x=X, y=simulate(p=4)[1])


@pytest.mark.parametrize("name", OURS)
def test_r_predicts_plots_and_prints_a_written_model(written, name):
    fits, answers = written
    assert_same_answers(fits[name], answers, name, OURS[name].get("offset"))


def test_r_predicts_our_classes(written):
    fits, answers = written
    assert_array_equal(fits["binomial"].predict(X, type="class"), answers["class"])


@pytest.mark.parametrize("name", THEIRS)
def test_a_model_from_r_predicts_as_in_r(saved, name):
    folder, answers = saved
    offset = np.linspace(-1, 1, 120) if name == "poisson" else None
    assert_same_answers(gb.read_rds(folder / f"{name}.rds"), answers, name, offset)


def test_what_r_recorded_is_read(saved):
    cv = gb.read_rds(saved[0] / "binomial.rds")
    assert (cv.glmnet_fit.event, cv.type_measure, cv.alpha) == ("yes", "auc", 1)
    assert gb.read_rds(saved[0] / "gaussian.rds").alpha == 0.5
    assert np.bincount(gb.read_rds(saved[0] / "multinomial.rds").foldid).tolist() == [0, 40, 40, 40]
    assert np.isnan(gb.read_rds(saved[0] / "xz.rds").alpha)
    assert gb.read_rds(saved[0] / "xz.rds", alpha=0.3).alpha == 0.3


@pytest.mark.parametrize("way", ["xz", "bzip2", "plain"])
def test_columns_are_matched_by_name_under_any_compression(saved, way):
    shuffled = pd.DataFrame(X, columns=["âge", "b", "c", "d"]).iloc[:, ::-1]
    assert_allclose(gb.read_rds(saved[0] / f"{way}.rds").predict(shuffled, s=0.1), saved[1]["named"])


@pytest.mark.parametrize(("name", "words"), [("lm", "class 'lm'"), ("cauchit", "cauchit"), ("none", "path")])
def test_other_objects_are_refused(saved, name, words):
    with pytest.raises(gb.InputError, match=words):
        gb.read_rds(saved[0] / f"{name}.rds")


@pytest.mark.parametrize("name", OURS)
def test_round_trip_needs_no_r(tmp_path, name):
    cv, offset = fit_ours(name), OURS[name].get("offset")
    gb.write_rds(cv, tmp_path / "cv.rds")
    back = gb.read_rds(tmp_path / "cv.rds")
    assert (back.glmnet_fit.family, back.choice("1se")) == (cv.glmnet_fit.family, cv.choice("1se"))
    assert_array_equal(back.predict(X, newoffset=offset), cv.predict(X, newoffset=offset))


def test_round_trip_keeps_levels_and_a_sweep_gives_its_selected_alpha(tmp_path):
    x, y = hitters()
    sweep = gb.alpha_sweep(x, y, seed=1, engine="python")
    gb.write_rds(sweep, tmp_path / "sweep.rds")
    assert_array_equal(gb.read_rds(tmp_path / "sweep.rds").predict(x, "lambda.min"), sweep.predict(x))
    with pytest.raises(gb.InputError, match="DataFrame"):
        gb.write_rds(x, tmp_path / "sweep.rds")


def test_a_damaged_file_gives_an_input_error_or_a_model(tmp_path):
    file, rng = tmp_path / "fit.rds", np.random.default_rng(0)
    gb.write_rds(gb.glmnet(*simulate("gamma", p=3), "gamma", nlambda=3, engine="python"), file)
    packed = file.read_bytes()
    content = gzip.decompress(packed)
    for cut in (b"", packed[:-20], content[:40], content[: len(content) // 2], content[:-9]):
        file.write_bytes(cut)
        with pytest.raises(gb.InputError, match="Can't read"):
            gb.read_rds(file)
    refused = 0
    for _ in range(200):
        edited = bytearray(content)
        edited[rng.integers(len(edited))] = rng.integers(256)
        file.write_bytes(edited)
        try:
            gb.read_rds(file)
        except gb.InputError:
            refused += 1
    assert refused > 0
