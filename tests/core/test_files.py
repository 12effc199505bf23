"""A file is whole or untouched, whatever happens while it is written."""

import errno
import os
import subprocess
import sys

import pytest

import glmnet_bridge as gb
from glmnet_bridge.core.files import atomic_path
from tests.report.studies import tuned

WRITERS = {
    "model.json": gb.save,
    "model.rds": lambda study, path: gb.write_rds(study.sweep, path),
    "loss.svg": lambda study, path: gb.save_plot(gb.plot_loss(study), path),
    "report.html": gb.write_report,
    "scoring.csv": gb.write_scoring_table,
    "scoring.xlsx": gb.write_scoring_table,
    "tuning.R": gb.write_r_script,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch, name):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    study, path = tuned(tuning={"alphas": [1]}), tmp_path / name
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(gb.InputError, match="No space left"):
        WRITERS[name](study, path)
    assert path.read_text() == "earlier"
    assert not list(tmp_path.rglob("*partial*"))


def test_a_kill_in_mid_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("earlier")
    code = (
        "import sys; from glmnet_bridge.core.files import atomic_path\n"
        "with atomic_path(sys.argv[1]) as scratch:\n"
        "    scratch.write_text('half'); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        assert writer.stdout.readline()
        writer.kill()
    assert path.read_text() == "earlier"
    with atomic_path(path) as scratch:
        scratch.write_text("whole")
    assert path.read_text() == "whole"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_what_is_not_a_plain_file_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(gb.InputError, match="not a plain file"), atomic_path(pipe) as scratch:
        scratch.write_text("new")
    assert pipe.is_fifo()
