import ironcalc
import numpy as np
import openpyxl
import pandas as pd
import pytest

import glmnet_bridge as gb
from tests.datasets import hitters, real
from tests.report.studies import AMOUNT, CATEGORY, LEVELS, NUMBER, awkward_data, tuned

A, B, C = (f"`{name}`" for name in (NUMBER, AMOUNT, CATEGORY))
STUDIES = {
    "gaussian": {},
    "poisson": {"gaps": True, "target": {"exposure": "years"}, "prepare": gb.Prepare(pool_below=15)},
    "binomial": {"gaps": True, "prepare": gb.Prepare("mean", indicators=False)},
    "probit": {"tuning": {"coding": "full"}},
    "cloglog": {"target": {"exposure": "years"}},
    "multinomial": {},
    "mgaussian": {},
    "cox": {},
    "gaussian(link=identity)": {"tuning": {"relax": True, "gamma": [0.5]}},
    "gamma": {
        "gaps": True,
        "formula": f"~ {A} * {C} + log({B}) + I(-{A}^2) + pmax({B} - 5, 0) + scale({B}) + I({C} == 'a*')"
        f" + cut({B}, c(0, 5, 6, Inf)):{C}",
        "tuning": {"alphas": [0]},
    },
}


def computed(path):
    """The Score sheet, as a spreadsheet engine computes it."""
    book = ironcalc.load_from_xlsx(str(path), "en", "UTC")
    book.evaluate()
    result = path.with_name("computed.xlsx")
    book.save_to_xlsx(str(result))
    return pd.read_excel(result, "Score", engine="openpyxl")


@pytest.mark.filterwarnings("ignore::glmnet_bridge.GlmnetWarning")
@pytest.mark.parametrize("family", STUDIES)
def test_the_workbooks_formulas_give_the_predictions(tmp_path, family):
    study, rows = tuned(family, **STUDIES[family]), awkward_data(family, gaps=True).head(30)
    rows.loc[5, CATEGORY] = "new"
    gb.write_scoring_table(study, tmp_path / "table.xlsx", rows)
    predicted = computed(tmp_path / "table.xlsx").filter(like="Prediction")
    np.testing.assert_allclose(predicted, study.predict(rows).reshape(30, -1), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        "ns(Years, 4) * League",
        "bs(Errors, df=7) + bs(log(AtBat), knots=c(5.5, 6), degree=1)",
        "cr(Years, 4) + cc(Hits, 4)",
        "poly(I(Years + 2000), 4) + poly(Walks, 1) + poly(Hits, 2, raw=TRUE):ns(Runs, 2)",
    ],
)
def test_a_workbook_computes_splines_inside_and_beyond_their_knots(tmp_path, term):
    x, y = hitters()
    sweep = gb.alpha_sweep(f"~ {term}", y, data=x, alphas=[0], nfolds=3, seed=1, engine="python")
    rows = x.head(24).copy()
    rows.loc[rows.index[:2], ["Years", "Errors", "Hits"]] = [[-3, -2, -20], [40, 45, 300]]
    gb.write_scoring_table(sweep, tmp_path / "table.xlsx", rows)
    np.testing.assert_allclose(
        computed(tmp_path / "table.xlsx")["Prediction"], sweep.predict(rows), rtol=1e-9
    )


def test_a_sweeps_workbook_never_scores_a_blank_or_unknown_value(tmp_path):
    data = real("MASS", "Insurance")
    formula = "Claims ~ C(District) + Age + offset(log(Holders))"
    sweep = gb.alpha_sweep(formula, data=data, alphas=[0], family="poisson", seed=1, engine="python")
    rows = data.head(5).astype({"Holders": float})
    expected = sweep.predict(rows[:2])
    rows.loc[2, "Age"], rows.loc[3, "District"], rows.loc[4, "Holders"] = None, 9, np.nan
    gb.write_scoring_table(sweep, tmp_path / "table.xlsx", rows)
    np.testing.assert_allclose(computed(tmp_path / "table.xlsx")["Prediction"], [*expected, *[np.nan] * 3])


def test_the_csv_alone_gives_the_predictions(tmp_path):
    x, y = hitters()
    sweep = gb.alpha_sweep(x, y, seed=1, engine="python")
    gb.write_scoring_table(sweep, tmp_path / "table.csv")
    table, total = pd.read_csv(tmp_path / "table.csv"), 0
    for step in table[table["step"] == "add"].itertuples():
        values = x.get(step.term, 1)
        total = total + step.coefficient * (values if pd.isna(step.level) else values == step.level)
    np.testing.assert_allclose(total, sweep.predict(x))


def test_text_stays_text_and_no_data_are_copied(tmp_path):
    study = tuned("poisson")
    for name in ("table.csv", "table.xlsx"):
        gb.write_scoring_table(study, tmp_path / name)
    book = openpyxl.load_workbook(tmp_path / "table.xlsx")
    cells = [cell for row in book["Table"] for cell in row] + list(book["Score"][1])
    assert {CATEGORY, *LEVELS} <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}
    assert [cell.value for cell in book["Score"]["A"]] == [NUMBER, 1]
    text = pd.read_csv(tmp_path / "table.csv", dtype=str).stack().dropna()
    assert "'=2+2" in text.tolist()
    assert not text.str.startswith("=").any()


def test_relativities_are_ratios_of_predictions():
    study = tuned("poisson")
    table = gb.scoring_table(study).query("step == 'add' and term == @CATEGORY")
    predicted = study.predict(pd.DataFrame({NUMBER: 0, AMOUNT: 5, CATEGORY: table["level"]}))
    np.testing.assert_allclose(table["relativity"], predicted / predicted[0])
    assert table["how"].str.contains("base level").tolist() == [True] + [False] * 5


def test_what_a_spreadsheet_cannot_follow_is_refused(tmp_path):
    with pytest.raises(gb.InputError, match=r"can't compute 'abs\("):
        gb.write_scoring_table(
            tuned(formula=f"~ abs(scale({A})) + {B}", tuning={"alphas": [0]}), tmp_path / "table.xlsx"
        )
    with pytest.raises(gb.InputError, match="8,192 characters"):
        gb.write_scoring_table(tuned(formula=f"~ cr({A}, 60)"), tmp_path / "table.xlsx")
    x, y = hitters()
    with pytest.raises(gb.InputError, match="offset"):
        gb.scoring_table(gb.cv_glmnet(x, y, offset=x["Hits"], engine="python"))
    assert not list(tmp_path.glob("*.xlsx"))
