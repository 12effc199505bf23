import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

import glmnet_bridge as gb
from glmnet_bridge.report.r_script import r_literal
from tests.report.studies import AMOUNT, CATEGORY, NUMBER, awkward_study, tuned
from tests.rscript import rscript

A, B, C = (f"`{name}`" for name in (NUMBER, AMOUNT, CATEGORY))
WEIGHTED, EXPOSED = {"weights": "weight"}, {"exposure": "years", "weights": "weight"}
CASES = {
    "plain": ("gaussian", {"rule": "1se", "tuning": {"penalty_factor": {NUMBER: 0.3}, "upper_limits": 0.6}}),
    "one column": ("gaussian", {"formula": f"~ {A}"}),
    "imputed": ("poisson", {"gaps": True, "target": EXPOSED, "rule": "1se"}),
    "forward in time": ("binomial", {"split": {"time": "day"}, "metric": "auc", "target": WEIGHTED}),
    "knots and pools": (
        "gaussian",
        {"formula": f"~ ns({A}, df=3) + {C}", "prepare": gb.Prepare(pool_below=6)},
    ),
    "transformer": ("mgaussian", {"prepare": gb.Prepare(transformer=StandardScaler())}),
    "repeats": ("gaussian", {"repeats": 3, "gaps": True, "rule": "1se"}),
    "relaxed": ("gaussian", {"tuning": {"relax": True}}),
    "relaxed and imputed": ("gaussian", {"tuning": {"relax": True}, "gaps": True, "metric": "mae"}),
    "multinomial": ("multinomial", {"gaps": True, "tuning": {"lambda_min_ratio": 0.01}}),
    "cox": ("cox", {"target": {"strata": "ward"}, "metric": "C"}),
    "cox imputed": ("cox", {"gaps": True, "target": WEIGHTED}),
    "tweedie": ("tweedie(power=1.5)", {"gaps": True, "target": EXPOSED}),
}
DUMP = """
source("tuning.R", encoding = "UTF-8")
write.csv(curves, "curves.csv"); write.csv(selected, "selected.csv")
if (is.list(coefficients)) coefficients <- coefficients[[1]]
write.csv(as.matrix(coefficients)[, 1], "coef.csv", row.names = FALSE)
writeLines(sapply(colnames(x), function(name) paste(utf8ToInt(name), collapse = " ")), "names.txt")
"""


@pytest.mark.parametrize("case", CASES)
def test_plain_r_repeats_the_tuning(tmp_path, needs_r, case):
    family, options = CASES[case]
    study = tuned(family, **{**options, "tuning": {"thresh": 1e-13, **options.get("tuning", {})}})
    gb.write_r_script(study, tmp_path / "tuning.R")
    (tmp_path / "dump.R").write_text(DUMP)
    done = rscript(tmp_path, "dump.R")
    assert done.returncode == 0, done.stderr
    curves, selected = pd.read_csv(tmp_path / "curves.csv"), pd.read_csv(tmp_path / "selected.csv").iloc[0]
    for (alpha, gamma), theirs in curves.groupby(["alpha", "gamma"]):
        fit = study.sweep.fits[alpha]
        ours = fit.relaxed.get(gamma, fit.curve)
        np.testing.assert_allclose(theirs["cvm"], ours.cvm, rtol=1e-5)
        np.testing.assert_allclose(theirs["cvsd"], ours.cvsd, atol=1e-5 * ours.cvm.max())
    best = study.sweep.best
    assert selected[["alpha", "lambda", "gamma"]].tolist() == pytest.approx(
        [best.alpha, best.lambda_, best.gamma]
    )
    expected = pd.DataFrame(study.coef()).iloc[:, 0]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "coef.csv")["x"][: len(expected)], expected, atol=1e-4)
    names = ["".join(chr(int(code)) for code in line.split()) for line in (tmp_path / "names.txt").open()]
    assert set(study.model.fit.feature_names) <= set(names)


def test_the_script_runs_from_any_folder_and_holds_no_test_row(tmp_path, needs_r):
    study, folder = tuned(), tmp_path / "to be filed"
    folder.mkdir()
    gb.write_r_script(study, folder / "my tuning.R")
    assert "Selected here" in rscript(tmp_path, folder / "my tuning.R").stdout
    written = pd.read_csv(folder / "my tuning_data" / "y.csv")
    np.testing.assert_allclose(written["y1"], study.development["y"], rtol=1e-12)
    assert not study.uses


@given(st.text())
def test_text_cannot_leave_its_quotes(text):
    literal = r_literal(text)
    assert literal.isascii()
    assert literal.isprintable()
    assert literal.count('"') == 2
    assert literal.count("\\") == literal.count("\\U{")


def test_what_the_script_cannot_repeat_is_refused(tmp_path):
    with pytest.raises(gb.InputError, match="tune"):
        gb.write_r_script(awkward_study(), tmp_path / "tuning.R")
    screened = tuned(tuning={"exclude": lambda x, y, weights: [0] if len(y) < 150 else []})
    with pytest.raises(gb.InputError, match="from fold to fold"):
        gb.write_r_script(screened, tmp_path / "tuning.R")
    assert not list(tmp_path.glob("tuning*"))
