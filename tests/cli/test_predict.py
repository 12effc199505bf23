import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmnet_bridge as gb
from tests.cli.running import run

STUDY = """
version = 1
[data]
file = "data.csv"
na = ["?"]
[target]
outcome = "y"
unit = "a policy"
period = "a year"
predicted_at = "renewal"
family = "poisson"
exposure = "years"
[columns]
known = ["code", "size"]
"""


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"code": rng.choice(["01", "1", "A1"], 200), "size": rng.normal(size=200)})
    frame["years"] = rng.uniform(1, 2, 200)
    frame["y"] = rng.poisson(frame["years"] * np.exp(frame["size"] / 2 + (frame["code"] == "01")))
    frame.to_csv("data.csv", index=False)
    return frame


def printed(line):
    return pd.read_csv(io.StringIO(run(line).stdout), dtype={"id": str})


def test_a_new_file_is_read_with_the_training_types(data):
    model = gb.alpha_sweep(data[["code", "size"]], data["y"], seed=1, engine="python")
    gb.save(model, "model.json")
    Path("new.csv").write_text("id;size;notes;code\n007;0,5;Yes;01\n=1+1;2;yes;1\n009;NA;;1\n")
    expected = [*model.predict(pd.DataFrame({"code": ["01", "1"], "size": [0.5, 2]})), np.nan]
    table = printed("predict model.json new.csv --keep id")
    assert table["id"].tolist() == ["007", "'=1+1", "009"]
    np.testing.assert_allclose(table["prediction"], expected)
    for name, read in (("out.xlsx", gb.read_table), ("out.parquet", pd.read_parquet)):
        assert "1 of 3 rows have a blank" in run(f"predict model.json new.csv --keep id -o {name}").stderr
        assert read(name)["id"].tolist() == ["007", "=1+1", "009"]
        np.testing.assert_allclose(read(name)["prediction"], expected)


def test_classes_row_names_and_a_model_from_r(data):
    labels = np.where(data["y"] > 2, "many", "few")
    fit = gb.cv_glmnet(data[["size", "years"]], labels, "binomial", seed=1, engine="python")
    gb.write_rds(fit, "model.rds")
    data.rename(index="P{}".format).to_csv("named.csv")
    table = printed("predict model.rds named.csv --type class")
    assert table["row"][199] == "P199"
    assert table["prediction"].tolist() == fit.predict(data, type="class").tolist()
    gb.save(fit.glmnet_fit, "path.json")
    assert "--lambda" in run("predict path.json named.csv", 2).stderr
    for line in ("model.rds named.csv --lambda lambda.min", f"path.json named.csv --lambda {fit.lambda_min}"):
        np.testing.assert_allclose(
            printed(f"predict {line}")["prediction"], fit.predict(data, "lambda.min", "response")
        )


def test_mistakes_are_named_and_no_input_is_replaced(data):
    gb.save(
        gb.cv_glmnet(data[["code", "size"]], data["y"], offset=data["years"], engine="python"), "model.json"
    )
    before = Path("data.csv").read_bytes()
    assert "would replace" in run("predict model.json data.csv --offset years -o ./data.csv", 2).stderr
    assert Path("data.csv").read_bytes() == before
    assert "--offset" in run("predict model.json data.csv", 2).stderr
    data.assign(size=np.inf).to_csv("new.csv")
    assert "'size' must be finite" in run("predict model.json new.csv --offset years", 2).stderr
    assert "not a model file" in run("predict data.csv model.json", 2).stderr
    for header, message in (
        ("code,Size,years", "Did you mean 'Size'"),
        ("code,size,years", "'B2'.*row with index 2"),
    ):
        Path("new.csv").write_text(f"{header}\n01,1,1\nB2,1,1\n")
        assert (
            pd.Series(run("predict model.json new.csv --offset years", 2).stderr).str.contains(message).item()
        )


def test_a_study_from_file_to_predictions_and_report(data):
    Path("study.toml").write_text(STUDY)
    assert "glmnet-bridge tune" in run("predict study.toml data.csv", 2).stderr
    run("tune --engine python")
    target = gb.Target("y", "a", "b", "c", "poisson", exposure="years")
    study = gb.Study(data, target, ["code", "size"])
    study.tune(engine="python")
    Path("new.csv").write_text("code,size,years\n01,?,2\n1,1,0.5\n")
    rows = pd.DataFrame({"code": ["01", "1"], "size": [np.nan, 1], "years": [2, 0.5]})
    for line in ("predict study.toml new.csv", "predict study.model.json new.csv --na ?"):
        np.testing.assert_allclose(printed(line)["prediction"], study.predict(rows))

    assert "would replace" in run("report --scoring-table data.csv", 2).stderr
    run("report --scoring-table table.xlsx --r-script tuning.R")
    assert all(Path(name).exists() for name in ("table.xlsx", "tuning.R", "tuning_data/x.csv"))
    assert "has not been assessed" in Path("study.report.html").read_text(encoding="utf-8")
    run("assess")
    run("report -o final.html")
    assert "Test deviance" in Path("final.html").read_text(encoding="utf-8")
