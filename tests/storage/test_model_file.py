import base64
import contextlib
import hashlib
import json
import random
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import StandardScaler

import glmnet_bridge as gb
from glmnet_bridge.storage.model_file import VERSION
from tests.datasets import simulate
from tests.rscript import run_r
from tests.storage import sample_models
from tests.storage.sample_models import NEW_ROWS, SAMPLES

KINDS = ("fit", "cv_fit", "sweep", "repeated_sweep", "study_model")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    gb.save(model, path)
    return gb.load(path)


def sample(kind):
    return json.loads((SAMPLES / f"version-{VERSION}" / f"{kind}.json").read_text())


def write_with_checksum(document, path):
    body = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps({**document, "sha256": hashlib.sha256(body.encode()).hexdigest()}))


def test_every_kind_comes_back_the_same(engine, path):
    for kind, model in sample_models.models(engine).items():
        loaded = reloaded(model, path)
        assert type(loaded) is type(model)
        assert repr(loaded) == repr(model)
        assert_array_equal(loaded.predict(NEW_ROWS), model.predict(NEW_ROWS))
        assert loaded.coef().equals(model.coef())
        if "sweep" in kind:
            assert loaded.fold_hash == model.fold_hash
            pd.testing.assert_frame_equal(loaded.table, model.table)
        if kind == "repeated_sweep":
            pd.testing.assert_frame_equal(loaded.votes, model.votes)
            assert_array_equal(loaded.foldids, model.foldids)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"relax": True}),
        ("binomial", {"event": 0, "type_measure": "auc"}),
        ("multinomial", {"type_multinomial": "grouped"}),
        ("mgaussian", {"standardize_response": True}),
        ("cox", {"cox_ties": "efron"}),
        ("probit", {}),
        ("inverse_gaussian(link=log)", {}),
        ("negative_binomial(theta=0.30000000000000004)", {}),
    ],
)
def test_every_family_comes_back_the_same(family, options, path):
    x, y = simulate(family)
    cv = gb.cv_glmnet(sparse.csr_array(x), y, family, nfolds=3, nlambda=8, seed=1, engine="python", **options)
    loaded = reloaded(cv, path)
    assert (loaded.glmnet_fit.family, loaded.glmnet_fit.labels) == (
        cv.glmnet_fit.family,
        cv.glmnet_fit.labels,
    )
    assert_array_equal(loaded.predict(x, "lambda.min", "response"), cv.predict(x, "lambda.min", "response"))


def test_levels_and_labels_keep_their_types(path):
    x, y = simulate("binomial")
    frame = pd.DataFrame(
        {0: x[:, 0], "mixed": pd.Categorical(np.resize(np.array([1, "1.0", 2.5], object), 120))}
    )
    loaded = reloaded(gb.glmnet(frame, y == 1, "binomial", engine="python"), path)
    assert [type(level) for level in loaded.encoder.columns[1].levels] == [
        type(level) for level in frame["mixed"].cat.categories
    ]
    assert loaded.predict(frame, 0.01, "class").dtype == bool


def test_a_study_saves_its_model_and_its_sweep(path):
    study = sample_models.study()
    with pytest.raises(gb.InputError, match="tuned study"):
        gb.save(study, path)
    sweep = study.tune(nlambda=8, engine="python")
    awkward = NEW_ROWS.assign(age=[np.nan, 30, 40], région=["rare", None, "b"])
    assert_array_equal(reloaded(study, path).predict(awkward), study.predict(awkward))
    pd.testing.assert_frame_equal(reloaded(sweep, path).table, sweep.table)


def test_a_transformer_is_refused_by_name_and_nothing_is_lost(path):
    study = sample_models.study(prepare=gb.Prepare(transformer=StandardScaler()))
    study.tune(alphas=(1,), nlambda=5, engine="python")
    path.write_text("earlier")
    with pytest.raises(gb.InputError, match="StandardScaler"):
        gb.save(study, path)
    assert [item.read_text() for item in path.parent.glob("*.json")] == ["earlier"]


def test_a_model_from_r_that_does_not_know_its_alpha(needs_r, path):
    rds, (x, y) = path.with_suffix(".rds"), simulate()
    code = f'mix <- 0.5; saveRDS(cv.glmnet(as.matrix(d[-1]), d[[1]], alpha = mix), "{rds.as_posix()}")'
    run_r(code, d=pd.DataFrame(np.column_stack([y, x])))
    model = gb.read_rds(rds)
    loaded = reloaded(model, path)
    assert np.isnan(loaded.alpha)
    assert_array_equal(loaded.predict(x), model.predict(x))


def test_no_training_row_is_stored(path):
    x, y = simulate(n=5000)
    cv = gb.cv_glmnet(x, y, nfolds=3, nlambda=5, keep=True, engine="python")
    loaded = reloaded(cv, path)
    assert path.stat().st_size < 2 * len(y)
    with pytest.raises(gb.InputError, match="training data"):
        loaded.coef(1e-9, exact=True)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_files_of_every_version_still_predict_the_same(kind, version):
    folder = SAMPLES / f"version-{version}"
    expected = json.loads((folder / "predictions.json").read_text())[kind]
    assert_allclose(gb.load(folder / f"{kind}.json").predict(NEW_ROWS), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_the_format_has_not_changed_without_a_new_version(kind, path):
    gb.save(gb.load(SAMPLES / f"version-{VERSION}" / f"{kind}.json"), path)
    saved, stored = (
        json.loads(json.dumps(d["model"]), object_hook=_unpacked)
        for d in (json.loads(path.read_text()), sample(kind))
    )
    assert saved == stored


def _unpacked(record):
    """Builds of zlib may pack the same numbers differently."""
    return (
        {**record, "packed": zlib.decompress(base64.b64decode(record["packed"]))}
        if "packed" in record
        else record
    )


def test_a_model_from_r_predicts_without_an_engine():
    code = (
        "import sys, glmnet_bridge as gb, pandas as pd;"
        f"gb.load(sys.argv[1]).predict(pd.DataFrame({NEW_ROWS.to_dict('list')!a}));"
        "print([name for name in sys.modules if name.startswith(('glmnet_bridge.engines.r', 'numba'))])"
    )
    command = [sys.executable, "-c", code, SAMPLES / "version-1" / "sweep.json"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


def test_indenting_a_file_does_no_harm_but_editing_it_is_noticed(path):
    document = sample("sweep")
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    assert gb.load(path).rule == "min"
    document["model"]["fits"]["alphas"][0]["path"]["coefficients"][0][0][0] += 1e-9
    path.write_text(json.dumps(document))
    with pytest.raises(gb.InputError, match=r"edited.*checksum"):
        gb.load(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format": "glmnet_bridge model", "version": VERSION + 1}), "newer.*Upgrade"),
        (json.dumps({"format": "glmnet_bridge model", "version": "1"}), "no valid format version"),
        ("[1]", "not a glmnet_bridge model"),
        ("[" * 100_000, "not valid JSON"),
        ("", "cut short"),
        (None, "Can't read"),
    ],
    ids=range(6),
)
def test_other_files_are_explained(text, message, path):
    if text is not None:
        path.write_text(text)
    with pytest.raises(gb.InputError, match=message):
        gb.load(path)


def test_a_formula_in_a_file_is_held_to_the_allow_list(path):
    document = sample("fit")
    variable = document["model"]["fits"]["predictors"]["variables"][0]
    variable["column"]["name"] = f"I(age + open('{(path.parent / 'ran').as_posix()}', 'w'))"
    write_with_checksum(document, path)
    with pytest.raises(gb.InputError, match="'open' is not among the functions"):
        gb.load(path)
    assert not (path.parent / "ran").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_or_changed_byte_is_noticed(kind, path):
    whole, rng = (SAMPLES / f"version-{VERSION}" / f"{kind}.json").read_bytes().rstrip(), random.Random(0)
    expected = gb.load(SAMPLES / f"version-{VERSION}" / f"{kind}.json").predict(NEW_ROWS)
    for place in rng.sample(range(len(whole)), 40):
        path.write_bytes(whole[:place])
        with pytest.raises(gb.InputError, match="cut short"):
            gb.load(path)
        path.write_bytes(whole[:place] + rng.randbytes(1) + whole[place + 1 :])
        with contextlib.suppress(gb.InputError):
            assert_array_equal(gb.load(path).predict(NEW_ROWS), expected)


def places(node):
    """Every (container, key) below a node; of a list, only the first two."""
    for key in node if isinstance(node, dict) else range(min(len(node), 2)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_wrong_contents_with_a_right_checksum_never_give_a_traceback(kind, path):
    rng, refused = random.Random(0), 0
    for _ in range(150):
        document = sample(kind)
        node, key = rng.choice(list(places(document["model"])))
        node[key] = rng.choice([None, -1, 0, 1, 2, 10**12, 0.5, True, False, "", "age", [], [0], [[]], {}])
        if rng.random() < 0.2:
            del node[key]
        write_with_checksum(document, path)
        try:
            model = gb.load(path)
            model.predict(NEW_ROWS), repr(model)
        except gb.InputError:
            refused += 1
    assert refused > 100
