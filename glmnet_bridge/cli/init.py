"""`glmnet-bridge init`."""

from pathlib import Path
from typing import Any

import click

from glmnet_bridge.cli.options import FILE, check_outputs, grouped, reading_options
from glmnet_bridge.core.errors import InputError

_COLUMNS = {
    "known": "A column known at the moment of prediction. Repeat for each.",
    "later": "A column that is recorded afterwards. Repeat for each.",
    "exposure": "The column whose log is the offset.",
    "weights": "The column of weights.",
    "id": "The column that names each row's unit.",
    "group": "Keep rows with the same value on one side of the split.",
    "time": "Test on the latest rows by this column.",
}
_stated_options = grouped(
    "stated",
    {
        "outcome": click.option(
            "--outcome", required=True, multiple=True, metavar="COLUMN", help="What to predict."
        ),
        "unit": click.option("--unit", help="What one row is."),
        "period": click.option("--period", help="Over what time the outcome is measured."),
        "predicted_at": click.option("--predicted-at", help="The moment of prediction."),
        "family": click.option(
            "--family", help="By default gaussian, or binomial or multinomial for classes."
        ),
        "event": click.option("--event", help="The class to predict; for cox, the column of 0s and 1s."),
        **{
            name: click.option(f"--{name}", multiple=name in ("known", "later"), metavar="COLUMN", help=text)
            for name, text in _COLUMNS.items()
        },
    },
)


@click.command()
@click.argument("file", type=FILE)
@_stated_options
@click.option("--output", "-o", type=FILE, default="study.toml", help="Default: study.toml.")
@reading_options
def init(file: Path, stated: dict[str, Any], output: Path, reading: dict[str, Any]) -> None:
    """Write a commented study file for the table FILE.

    Its columns are listed for you to sort into known and later; none is guessed to be known.
    """
    from glmnet_bridge.study.study_template import write_study_file

    check_outputs([file], output)
    if output.exists():
        raise InputError(f"{output} exists already. Edit it, or name another file with --output.")
    unsorted = write_study_file(output, file, stated, reading)
    click.echo(
        f"Wrote {output}. Check its target, and sort the {len(unsorted):,} unsorted column(s) into known "
        f"and later.\nThen run: glmnet-bridge audit {output}"
    )
