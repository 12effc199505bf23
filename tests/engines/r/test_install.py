"""Finding, installing and diagnosing R. No test here downloads anything."""

import asyncio
import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import glmnet_bridge as gb
from glmnet_bridge.engines.r import install
from glmnet_bridge.engines.r.engine import is_set_up
from glmnet_bridge.engines.r.install import _start_afresh
from glmnet_bridge.engines.r.runtime import PrivateR, chosen_runtime
from tests.datasets import simulate


@pytest.fixture
def no_r(tmp_path, monkeypatch):
    monkeypatch.setenv("GLMNET_BRIDGE_R_DIR", str(tmp_path / "r"))
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("R_HOME", "GLMNET_BRIDGE_R"):
        monkeypatch.delenv(name, raising=False)
    return PrivateR.default()


@pytest.fixture
def downloads(no_r, monkeypatch):
    """Stands in for conda-forge and for starting R; lists the installations made."""
    made = []

    async def fetch(prefix, cache):
        made.append(prefix)
        cache.mkdir()
        (prefix / "lib/R/library/glmnet").mkdir(parents=True)
        await asyncio.sleep(0.05)
        (prefix / "lib/R/library/glmnet/DESCRIPTION").touch()

    monkeypatch.setattr(install, "_fetch", fetch)
    monkeypatch.setattr(install, "_start_afresh", lambda runtime: None)
    return made


def test_without_r_auto_takes_python_and_r_names_the_remedy(no_r):
    assert gb.glmnet(*simulate()).engine == "python"
    with pytest.raises(gb.EngineUnavailableError, match="glmnet-bridge install-r"):
        gb.glmnet(*simulate(), engine="r")
    diagnosis = gb.diagnose()
    assert not diagnosis.ok
    assert "no R on PATH" in str(diagnosis)


def test_the_variable_chooses_the_r(no_r, monkeypatch):
    monkeypatch.setenv("GLMNET_BRIDGE_R", "system")
    monkeypatch.setenv("R_HOME", str(no_r.folder))
    with pytest.raises(gb.EngineUnavailableError, match="unset R_HOME"):
        gb.glmnet(*simulate(), engine="r")
    monkeypatch.setenv("GLMNET_BRIDGE_R", "sytem")
    with pytest.raises(gb.InputError, match="Did you mean 'system'"):
        is_set_up()


def test_concurrent_installs_do_the_work_once(downloads, no_r):
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: gb.install_r(), range(4))) == {no_r.folder}
    assert len(downloads) == 1
    assert is_set_up()


def test_an_unfinished_install_is_not_used_and_is_rebuilt_even_from_a_notebook(downloads, no_r):
    async def in_notebook():
        gb.install_r()

    gb.install_r()
    no_r.receipt.unlink()
    assert not is_set_up()
    asyncio.run(in_notebook())
    assert (len(downloads), is_set_up()) == (2, True)


def test_an_install_that_fills_the_disk_gives_the_room_back(downloads, no_r, monkeypatch):
    async def fill(prefix, cache, fetch=install._fetch):
        await fetch(prefix, cache)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(install, "_fetch", fill)
    with pytest.raises(gb.EngineUnavailableError, match="No space left"):
        gb.install_r()
    assert [path for path in no_r.folder.iterdir() if path.is_dir()] == []


def test_without_a_temporary_folder_a_sound_r_is_not_rebuilt(downloads, no_r, monkeypatch):
    gb.install_r()
    monkeypatch.setattr(install, "_start_afresh", _start_afresh)
    monkeypatch.setattr(tempfile, "tempdir", str(no_r.folder / "absent"))
    with pytest.raises(gb.EngineUnavailableError, match="TMPDIR"):
        gb.install_r()
    assert (len(downloads), is_set_up()) == (1, True)


def test_an_r_that_can_not_start_is_reported(downloads, no_r):
    gb.install_r()
    private = gb.diagnose().checks[0]
    assert (private.ok, private.remedy) == (False, "glmnet-bridge install-r")


def test_a_folder_that_can_not_be_made_is_explained(downloads, no_r):
    no_r.folder.touch()
    with pytest.raises(gb.EngineUnavailableError, match="GLMNET_BRIDGE_R_DIR"):
        gb.install_r()


def test_a_working_r_is_reported_and_leaves_our_environment_alone(needs_r):
    before = dict(os.environ)
    diagnosis = gb.diagnose()
    assert diagnosis.ok
    assert needs_r.version in str(diagnosis)
    assert os.environ == before


def test_the_private_r_ignores_another_rs_settings(needs_r, tmp_path, monkeypatch):
    if not isinstance(chosen_runtime(), PrivateR):
        pytest.skip("the user's own R is in use")
    (tmp_path / ".Rprofile").write_text("stop('foreign')\n")
    for name in ("R_HOME", "R_LIBS", "PYTHONHOME", "HOME"):
        monkeypatch.setenv("GLMNET_BRIDGE_R_DIR", str(PrivateR.default().folder))
        monkeypatch.setenv(name, str(tmp_path))
    install.stop_idle_workers()
    assert gb.glmnet(*simulate(), engine="r").engine_version == needs_r.version
