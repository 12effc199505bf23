"""`glmnet-bridge assess`."""

from pathlib import Path

import click

from glmnet_bridge.cli.options import FILE, echo_json, json_option
from glmnet_bridge.cli.study_files import study_argument, tuned_study

_SHOWN = (
    *("metrics", "baseline", "intervals", "difference_intervals", "independent", "reuse", "recorded"),
    *("assessed_at", "rows", "model", "baseline_name", "resampled", "notes"),
)


@click.command()
@study_argument
@click.option("--new-data", type=FILE, help="Score these fresh rows in place of the test rows.")
@click.option("--reuse", metavar="REASON", help="Score spent rows again, marked as not independent.")
@json_option
def assess(path: Path, new_data: Path | None, reuse: str | None, as_json: bool) -> None:
    """Score the tuned model on the test rows, once.

    The same model again gets the recorded result. Any other is refused, with exit code 4.
    """
    from glmnet_bridge.data.tables import column_types
    from glmnet_bridge.study.study_file import read_study_file

    study = tuned_study(path)
    rows = None if new_data is None else read_study_file(path).read(new_data, column_types(study.development))
    result = study.assess(rows, reuse=reuse)
    if as_json:
        echo_json({name: getattr(result, name) for name in _SHOWN})
    else:
        click.echo(result)
