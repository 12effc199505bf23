"""The files that `tune` leaves beside a study file, for `assess`, `report` and `predict`."""

import glob
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import click

import glmnet_bridge as gb
from glmnet_bridge.cli.options import FILE

if TYPE_CHECKING:
    from glmnet_bridge.study.study import Study
    from glmnet_bridge.study.study_file import StudyFile

study_argument = click.argument("path", metavar="[STUDY]", type=FILE, default="study.toml")


def model_path(path: Path) -> Path:
    return path.with_suffix(".model.json")


def save_tuning(file: "StudyFile", study: "Study") -> None:
    current = _sweep_path(file, study)
    gb.save(study.sweep, current)
    gb.save(study.model, model_path(file.path))
    for earlier in current.parent.glob(f"{glob.escape(file.path.stem)}.sweep-{'[0-9a-f]' * 12}.json"):
        if earlier != current:
            earlier.unlink(missing_ok=True)


def tuned_study(path: Path, required: bool = True) -> "Study":
    """The study with its saved sweep, if neither its statement nor its development rows have changed."""
    from glmnet_bridge.study.study_file import read_study_file

    file = read_study_file(path)
    study = file.study()
    if (saved := _sweep_path(file, study)).exists():
        study.restore(gb.load(saved), file.document.tuning.options)
    elif required:
        raise gb.InputError(
            f"{path} has not been tuned, or it or its data have changed since. "
            f"Run `glmnet-bridge tune {path}`."
        )
    return study


def _sweep_path(file: "StudyFile", study: "Study") -> Path:
    """The name says what was tuned, so a sweep can't be taken for that of an edited study."""
    wording = {"target": {"unit", "period", "predicted_at"}, "columns": {"later", "unsorted", "waive"}}
    stated = file.document.model_dump_json(exclude={**wording, "assessment": True, "data": True})
    stamp = hashlib.sha256(f"{stated}{study.hashes}".encode()).hexdigest()[:12]
    return file.path.with_suffix(f".sweep-{stamp}.json")
