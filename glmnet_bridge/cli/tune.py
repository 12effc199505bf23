"""`glmnet-bridge tune`."""

from pathlib import Path

import click
from click.core import ParameterSource

from glmnet_bridge.cli.options import echo_json, engine_option, json_option, split_numbers
from glmnet_bridge.cli.study_files import model_path, save_tuning, study_argument
from glmnet_bridge.cli.sweep import sweep_summary
from glmnet_bridge.core.errors import InputError


@click.command()
@study_argument
@click.option("--alphas", callback=split_numbers, metavar="LIST", help="In place of the study file's.")
@engine_option
@click.option("--jobs", type=int, help="How many cores to use; -1 for all.")
@json_option
def tune(path: Path, alphas: tuple[float, ...] | None, engine: str, jobs: int | None, as_json: bool) -> None:
    """Select a study's model by cross-validation on its development rows, and save it beside the study.

    Without --engine, the study file's engine is used.
    """
    from glmnet_bridge.study.study_file import read_study_file

    file = read_study_file(path)
    study, tuning = file.study(), file.document.tuning
    if misplaced := sorted(tuning.options.keys() & {"alphas", "engine", "n_jobs"}):
        raise InputError(f"{path}: {misplaced[0]!r} is not one of glmnet's options. Remove it from options.")
    if click.get_current_context().get_parameter_source("engine") is ParameterSource.DEFAULT:
        engine = tuning.engine
    sweep = study.tune(
        tuning.alphas if alphas is None else alphas, engine=engine, n_jobs=jobs, **tuning.options
    )
    save_tuning(file, study)
    if as_json:
        echo_json({**sweep_summary(sweep), "metric": study.metric, "model_file": model_path(path)})
    else:
        click.echo(f"{study}\n\nCross-validation error, on development rows only:\n{sweep}\n")
        click.echo(f"Saved {model_path(path)}. When the model is final, run: glmnet-bridge assess {path}")
