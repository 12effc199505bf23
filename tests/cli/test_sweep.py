from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmnet_bridge as gb
from glmnet_bridge.engines.python.engine import PythonEngine
from tests.cli.running import run, run_json
from tests.datasets import hitters, real

QUICK = "--engine python --seed 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = hitters()
    x.assign(Salary=y).set_axis([f"-Player {number}" for number in x.index]).to_csv("hitters.csv")


def test_hitters_gives_rs_figures(engine):
    result = run_json(f"sweep hitters.csv --outcome Salary --seed 1 --engine {engine} --plot loss.png")
    assert (result["alpha"], result["rows"], result["engine"]) == (0.5, 263, engine)
    assert result["lambda"] == pytest.approx(3.6867, abs=5e-5)
    # R's defaults stop short of the optimum on these data, and the Python engine gets closer.
    expected = pytest.approx([113_880, 113_540, 113_582], abs=0.5 if engine == "r" else 200)
    assert [row["cvm"] for row in result["table"]] == expected
    assert Path("loss.png").read_bytes().startswith(b"\x89PNG")


def veteran():
    data = real("survival", "veteran")
    return data.assign(start=data["time"] // 3, fate=data["status"].map({0: "alive", 1: "dead"}))


def insurance():
    data = real("MASS", "Insurance")
    return data.assign(
        logged=np.log(data["Holders"]), none=data["Holders"] - data["Claims"], fold=data.index % 4
    )


VETERAN = "--drop trt --drop diagtime --drop prior --family cox"
TERMS = "--formula 'Group + Age'"
CASES = {
    "exposure": (
        insurance,
        "--outcome Claims --family poisson --exposure Holders --drop logged --drop none --fold-column fold",
        lambda d: {
            "x": d[["District", "Group", "Age"]],
            "y": d["Claims"],
            "offset": d["logged"],
            "foldid": d["fold"],
        },
    ),
    "offset": (
        insurance,
        f"--outcome Claims --family 'tweedie(power=1.5)' --offset logged --weights District {TERMS}",
        lambda d: {
            "x": d[["Group", "Age"]],
            "y": d["Claims"],
            "offset": d["logged"],
            "weights": d["District"],
        },
    ),
    "counts": (
        insurance,
        f"--outcome Claims --outcome none --family binomial --event Claims {TERMS}",
        lambda d: {"x": d[["Group", "Age"]], "y": d[["none", "Claims"]]},
    ),
    "responses": (
        insurance,
        f"--outcome Claims --outcome Holders --family mgaussian {TERMS} --rule 1se --folds 4 --measure mae",
        lambda d: {
            "x": d[["Group", "Age"]],
            "y": d[["Claims", "Holders"]],
            "rule": "1se",
            "nfolds": 4,
            "type_measure": "mae",
        },
    ),
    "event": (
        veteran,
        "--formula 'fate ~ karno + log(age)' --family binomial --event alive --relax --no-standardize",
        lambda d: {
            "x": d[["karno"]].assign(a=np.log(d["age"])),
            "y": 1 - d["status"],
            "relax": True,
            "standardize": False,
        },
    ),
    "classes": (
        veteran,
        "--outcome celltype --family multinomial --formula 'karno + time' --type-multinomial grouped",
        lambda d: {"x": d[["karno", "time"]], "y": d["celltype"], "type_multinomial": "grouped"},
    ),
    "cox": (
        veteran,
        f"{VETERAN} --time time --event fate=dead --start start --strata celltype "
        "--drop status --cox-ties efron",
        lambda d: {
            "x": d[["karno", "age"]],
            "y": gb.Surv(d["time"], d["status"], d["start"], d["celltype"]),
            "cox_ties": "efron",
        },
    ),
    "cox by formula": (
        veteran,
        f"{VETERAN} --formula 'Surv(time, status) ~ karno + age' --lambdas 0.1,0.01",
        lambda d: {"x": d[["karno", "age"]], "y": gb.Surv(d["time"], d["status"]), "lambdas": [0.1, 0.01]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_options_mean_what_the_librarys_arguments_mean_and_the_saved_model_predicts(case):
    make, line, arguments = CASES[case]
    data, family = make(), line.split("--family ")[1].split()[0].strip("'")
    data.to_csv("data.csv")
    given = arguments(data)
    expected = gb.alpha_sweep(**given, family=family, alphas=[0.3, 1], seed=1, engine="python")
    result = run_json(f"sweep data.csv {line} --alphas 0.3,1 {QUICK} --save model.json")
    assert [row["cvm"] for row in result["table"]] == pytest.approx(expected.table["cvm"].tolist())
    run("predict model.json data.csv --output out.csv")
    predicted = expected.predict(given["x"], newoffset=given.get("offset"))
    np.testing.assert_allclose(pd.read_csv("out.csv"), predicted.reshape(len(data), -1), rtol=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "--outcome"),
        ("--outcome salery", "Did you mean 'Salary'"),
        ("--outcome Salary --weights hit", "Did you mean 'Hits'"),
        ("--outcome League", "--family binomial"),
        ("--outcome Salary --exposure Years", "log link"),
        ("--outcome Hits --family poisson --exposure HmRun", "'HmRun' must be positive.*Player"),
        ("--outcome Years --family cox", "--event"),
        ("--outcome Years --family cox --event League", "League=N"),
        ("--outcome Salary --strata League", "--family cox"),
        ("--outcome Salary --alphas 0,x", "list of numbers"),
        ("--outcome Salary --plot loss.txt", "must end in .png"),
        ("--outcome Salary --save missing/model.json", "no folder"),
    ],
)
def test_a_mistake_is_named(line, message):
    assert pd.Series(run(f"sweep hitters.csv {line} {QUICK}", 2).stderr).str.contains(message).item()


@pytest.mark.parametrize("options", ["", "--drop rownames", "--formula '~ .'"])
def test_a_column_of_row_names_is_no_predictor(options):
    pd.read_csv("hitters.csv", index_col=0).to_csv("named.csv", index_label="rownames")
    result = run_json(f"sweep named.csv --outcome Salary {options} {QUICK}")
    assert result["cvm"] == pytest.approx(run_json(f"sweep hitters.csv --outcome Salary {QUICK}")["cvm"])


def test_the_result_is_printed_even_if_the_model_cannot_be_saved(monkeypatch):
    def fail(model, path):
        raise gb.InputError("No space left")

    monkeypatch.setattr(gb, "save", fail)
    assert run_json(f"sweep hitters.csv --outcome Salary --save model.json {QUICK}", 2)["rows"] == 263


def test_columns_that_are_no_predictors_and_missing_rows_need_a_decision():
    data = real("ISLR", "Hitters")
    data.assign(name=data.index.map("P{}".format), born=pd.Timestamp("1960-01-31")).to_csv("all.csv")
    line = f"sweep all.csv --outcome Salary {QUICK}"
    for named, remedy in [
        ("59 of 322", "--drop-missing"),
        ("identifier", "--drop 'name'"),
        ("dates", "--drop 'born'"),
    ]:
        stderr = run(line, 2).stderr
        assert named in stderr
        assert remedy in stderr
        line += f" {remedy}"
    assert run_json(line) == run_json(f"sweep hitters.csv --outcome Salary {QUICK}")


def test_compare_passes_and_detects_a_wrong_engine(needs_r, monkeypatch):
    line = "compare hitters.csv --outcome Salary --seed 1 --alphas 1 --formula 'Hits + Years + Division'"
    assert run_json(f"{line} --plot both.svg")["agree"]
    assert Path("both.svg").exists()
    honest = PythonEngine.cross_validate

    def wrong(*arguments):
        return [
            replace(one, curve=replace(one.curve, cvm=one.curve.cvm * 1.001)) for one in honest(*arguments)
        ]

    monkeypatch.setattr(PythonEngine, "cross_validate", wrong)
    assert "DO NOT agree" in run(line, 7).stdout


def test_a_folder_gives_the_result_of_one_file():
    data = insurance().assign(logged=lambda rows: rows["District"] / 10)
    data.to_parquet("whole.parquet")
    Path("parts").mkdir()
    for start in (0, 40):
        data[start : start + 40].to_parquet(f"parts/{start}.parquet")
    options = "--outcome Claims --family poisson --exposure Holders --offset logged --drop none "
    options += f"--fold-column fold --alphas 1 --lambdas 0.5,0.4 --thresh 1e-14 {QUICK}"
    results, predictions = [], []
    for source in ("whole.parquet", "parts"):
        results.append(run_json(f"sweep {source} {options} --save model.json"))
        run("predict model.json whole.parquet -o out.csv")
        predictions.append(pd.read_csv("out.csv"))
    assert results[1]["coefficients"] == pytest.approx(results[0]["coefficients"], abs=1e-6)
    assert results[1]["cvm"] == pytest.approx(results[0]["cvm"], rel=1e-6)
    np.testing.assert_allclose(*predictions, rtol=1e-6)
    assert "single file" in run(f"sweep parts {options} --drop-missing", 2).stderr
    Path("parts/40.parquet").write_bytes(b"cut short")
    assert "Each file must be whole" in run(f"sweep parts {options}", 2).stderr
