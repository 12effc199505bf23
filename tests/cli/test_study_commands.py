"""init, audit, tune, assess and demo, with three real jobs from start to end."""

import io
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import glmnet_bridge as gb
from glmnet_bridge.cli.main import main
from glmnet_bridge.study.study_file import read_study_file
from tests.cli.running import run, run_json
from tests.datasets import real

STATED = "--unit 'one row' --period 'the next year' --predicted-at 'its start'"
BOATS = "--known boat_age --known coverage --known prior_cost"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(frame, arguments, known=""):
    frame.to_csv("rows.csv", index=False)
    run(f"init rows.csv {STATED} {arguments} {' '.join(f'--known {name}' for name in known.split())}")


def start_boats(arguments=""):
    start(gb.simulate_watercraft(400), f"--outcome repair_cost --id policy_id {BOATS} {arguments}")


def edit(old, new):
    text = Path("study.toml").read_text()
    assert old in text
    Path("study.toml").write_text(text.replace(old, new, 1))


def finish(engine, same):
    """Audit, tune, assess and predict; each step must agree with `same`, the study in Python."""
    assert not run_json("audit")["blocked"]
    tuning, result = run_json(f"tune --engine {engine}"), run_json("assess")
    best = same.tune(engine=engine).best
    assert (tuning["engine"], tuning["alpha"]) == (engine, best.alpha)
    assert (tuning["lambda"], tuning["cvm"]) == pytest.approx((best.lambda_, best.cvm))
    assert result["independent"]
    assert same.assess().recorded
    assert result["metrics"][same.metric] < result["baseline"][same.metric]
    return result, pd.read_csv(io.StringIO(run("predict study.toml rows.csv").stdout)).iloc[:, -1]


def stated(outcome, family="gaussian", **more):
    return gb.Target(outcome, "one row", "the next year", "its start", family, **more)


def test_insurance_claims_with_exposure(engine):
    frame = real("MASS", "Insurance").astype({"District": str})
    start(frame, "--outcome Claims --family poisson --exposure Holders --text District", "District Group Age")
    same = gb.Study(frame, stated("Claims", "poisson", exposure="Holders"), ["District", "Group", "Age"])
    predicted = finish(engine, same)[1]
    np.testing.assert_allclose(predicted, same.predict(frame))
    # A Poisson model with an intercept returns the claims that it was fitted to.
    assert predicted[same.development.index].sum() == pytest.approx(
        same.development["Claims"].sum(), rel=1e-3
    )


def test_randhie_panel_split_by_person(engine):
    frame, known = real("sampleSelection", "RandHIE"), "coins xage female educdec disea physlm ghindx linc"
    parts = ["outpdol", "drugdol", "suppdol", "inpdol"]
    frame = frame[["zper", "year", "meddol", *known.split(), *parts]]
    start(frame, "--outcome meddol --id zper", f"{known} {' '.join(parts)}")
    assert "group='zper'" in run("audit", 2).stderr
    edit('# group = ""', 'group = "zper"')
    assert run_json("audit", 3)["findings"][0]["columns"] == parts
    assert "linear_identity" in run("tune", 3).stderr
    for part in parts:
        edit(f'    "{part}",\n', "")
    edit("later = []", f"later = {parts}")
    same = gb.Study(frame, stated("meddol"), known.split(), id="zper", split=gb.Split(group="zper"))
    assert finish(engine, same)[0]["resampled"] == "groups"


def test_nhefs_deaths_with_gaps_and_categories(engine):
    frame = real("causaldata", "nhefs").astype({"education": str, "marital": str})
    known = "age sex education marital income cholesterol smokeintensity smokeyrs alcoholhowmuch wt71"
    start(frame, "--outcome death --id seqn --text education --text marital", f"{known} yrdth")
    edit("pool_below = 0", "pool_below = 20")
    assert run_json("audit", 3)["findings"][0]["check"] == "missingness"
    edit('    "yrdth",\n', "")
    same = gb.Study(
        frame, stated("death", "binomial"), known.split(), id="seqn", prepare=gb.Prepare(pool_below=20)
    )
    result, predicted = finish(engine, same)
    assert result["metrics"]["auc"] > 0.8
    np.testing.assert_allclose(predicted, same.predict(frame))
    assert {"income (missing)", "marital(other)"} <= set(same.coef().index)


def test_init_guesses_nothing_and_replaces_nothing():
    odd = ['a "b" \\ c', "é = [1]", "{x}", "#"]
    gb.simulate_watercraft(50).assign(**dict.fromkeys(odd, 1)).to_csv("rows.csv")
    assert "Did you mean 'repair_cost'" in run("init rows.csv --outcome repair_cots", 2).stderr
    run("init rows.csv --outcome repair_cost")
    content = tomllib.loads(Path("study.toml").read_text(encoding="utf-8"))
    assert (content["version"], content["columns"]["known"], content["columns"]["later"]) == (1, [], [])
    assert content["columns"]["unsorted"] == [*gb.simulate_watercraft(5).columns[:-1], *odd]
    assert "vague" in run("audit", 2).stderr
    assert "exists already" in run("init rows.csv --outcome boat_age", 2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed = 1", "sede = 1", "no key 'sede' in [split]. Did you mean 'seed'?"),
        ("[tuning]", "[tunning]", "Did you mean 'tuning'?"),
        ("known = [", "knwon = [", "Did you mean 'known'?"),
        ("seed = 1", 'rule = "min"', "belongs in [tuning]"),
        ("seed = 1", 'seed = "one"', "'seed' in [split] can't be 'one'"),
        ("seed = 1", "seed = ", "line"),
        ('"coverage"', '"coverag"', "Did you mean 'coverage'?"),
        ('"gaussian"', '"gausian"', "Did you mean 'gaussian'?"),
        ("version = 1", "version = 2", "Upgrade"),
        ("version = 1", 'version = "1"', "'version' can't be '1'"),
        ("version = 1", "", "'version' is missing"),
        ('"rows.csv"', '"gone.csv"', "gone.csv"),
        ("# options = { relax", "options = { relx", "Did you mean 'relax'?"),
        ("# options = { relax", "options = { engine", "Remove it from options"),
        ("# options = { relax", "options = { self", "'self'"),
        ('# formula = "', 'formula = "__import__(1) + ', "formula"),
    ],
)
def test_a_fault_in_the_study_file_is_named(old, new, message):
    start_boats()
    edit(old, new)
    assert message in run("tune --engine python", 2).stderr


def test_a_study_file_cut_short_anywhere_is_refused_and_edits_never_crash():
    start_boats()
    path, rng = Path("study.toml"), np.random.default_rng(0)
    whole = path.read_bytes().rstrip()
    for length in range(len(whole) - 1, -1, -3):
        path.write_bytes(whole[:length])
        with pytest.raises(gb.InputError):
            read_study_file(path)
    lines = whole.decode().replace("\n# ", "\n#").splitlines()
    keys = [index for index, line in enumerate(lines) if " = " in line and not line.endswith("[")]
    values = ["-1", "0", "nan", "1e99", '""', '"\\u0000"', "[]", '["x"]', "true", "{a = 1}", "2020-01-01"]
    for index in rng.choice(keys, 60):
        line = f"{lines[index].lstrip('#').split(' = ')[0]} = {rng.choice(values)}"
        path.write_text("\n".join([*lines[:index], line, *lines[index + 1 :]]))
        assert CliRunner().invoke(main, ["tune", "--engine", "python"]).exit_code in (0, 2), line


def test_assess_needs_the_tuning_of_this_very_study():
    start_boats()
    assert "glmnet-bridge tune" in run("assess", 2).stderr
    run("tune --engine python")
    edit('rule = "min"', 'rule = "1se"')
    assert "changed since" in run("assess", 2).stderr
    run("tune --engine python")
    assert len(list(Path().glob("study.sweep-*.json"))) == 1
    gb.simulate_watercraft(400).astype({"boat_age": float}).to_csv("rows.csv", index=False)
    run("assess")
    gb.simulate_watercraft(400, seed=2).to_csv("rows.csv", index=False)
    assert "changed since" in run("assess", 2).stderr


def test_the_test_rows_are_spent_in_any_folder_and_format():
    start_boats()
    run("tune --engine python")
    first = run_json("assess")
    assert run_json("assess") == {**first, "recorded": True}
    Path("elsewhere").mkdir()
    gb.simulate_watercraft(400).iloc[:50:-1, ::-1].to_parquet("elsewhere/rows.parquet")
    other = "elsewhere/other.toml"
    run(f"init elsewhere/rows.parquet -o {other} {STATED} --outcome repair_cost {BOATS}")
    run(f"tune {other} --engine python --alphas 0.3")
    refusal = run(f"assess {other}", 4)
    assert (refusal.stdout, first["assessed_at"] in refusal.stderr) == ("", True)
    gb.simulate_watercraft(90, seed=3).drop(columns="policy_id").to_csv("fresh.csv")
    assert run_json(f"assess {other} --new-data fresh.csv")["rows"] == 90
    run(f"report {other}")
    assert "On 90 test rows" in Path("elsewhere/other.report.html").read_text(encoding="utf-8")
    assert "NOT INDEPENDENT (reused because: a check)" in run(f"assess {other} --reuse 'a check'").stdout


def test_the_file_can_state_time_formula_waivers_and_options():
    boats = gb.simulate_watercraft(400).assign(
        day=pd.date_range("2020-01-01", periods=400), note=[1, "$2"] * 200
    )
    start(
        boats,
        f"--outcome repair_cost --family 'tweedie(power=1.5)' --time day {BOATS} --known repair_reported",
    )
    for key in ("waive = { cost", "options", "gap", "formula", "baseline = 0"):
        edit(f"# {key}", key.replace("cost", "repair_reported").replace("0", "150"))
    edit('12 months"\n\n', '1 week"\n\n')
    edit("log(cost) + age:region", "log(prior_cost + 1) - repair_reported")
    edit("relax = true", "relax = true, nlambda = 5")
    assert run_json("audit")["rows"]["left out: in the gap before the test period"] == 6
    assert "log(prior_cost + 1)" in run_json("tune --engine python")["coefficients"]
    assert run_json("assess")["baseline_name"] == "the constant 150.0"


@pytest.mark.parametrize(
    "arguments",
    ["--outcome time --event status --family cox", "--outcome celltype", "--outcome time --outcome diagtime"],
)
def test_other_families_with_a_repeated_search(arguments):
    start(real("survival", "veteran"), arguments, "karno age trt")
    edit("repeats = 1", "repeats = 2")
    run("tune --engine python --alphas 1")
    assert run_json("assess")["rows"] == 27


def test_the_demo_can_be_rerun_and_leaves_nothing():
    for _ in range(2):
        story = run("demo --engine python").stdout
        assert all(part in story for part in ("[block]", "2,000 development", "on 500 rows", "are spent"))
    assert not list(Path().iterdir())
