"""`glmnet-bridge predict`."""

from pathlib import Path
from typing import Any

import click

from glmnet_bridge.cli.options import FILE, check_outputs, ending_in, reading_options


@click.command()
@click.argument("model", type=FILE)
@click.argument("file", type=FILE)
@click.option(
    "--output",
    "--out",
    "-o",
    type=FILE,
    callback=ending_in(".csv", ".xlsx", ".parquet"),
    help="A .csv, .xlsx or .parquet file. By default, CSV is printed.",
)
@click.option(
    "--type",
    "kind",
    type=click.Choice(["response", "link", "class"]),
    default="response",
    help="Default: response, which is a probability for classes.",
)
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column, such as an id, to the output."
)
@click.option("--offset", metavar="COLUMN", help="For a model whose offset was given as numbers.")
@click.option("--lambda", "s", help="For a single fit: a number, lambda.min, or the default, lambda.1se.")
@reading_options
def predict(
    model: Path,
    file: Path,
    output: Path | None,
    kind: str,
    keep: tuple[str, ...],
    offset: str | None,
    s: str | None,
    reading: dict[str, Any],
) -> None:
    """Predict each row of FILE, in order. No R is needed.

    MODEL is a tuned study file (.toml), a file from `sweep --save` or `gb.save`, or a model that R
    saved (.rds). FILE is read with the types and levels of the training data.
    """
    from glmnet_bridge.cli.predictions import open_model, predict_file, write_predictions

    selected, defaults, sources = open_model(model, s)
    check_outputs([file, *sources], output)
    write_predictions(predict_file(selected, file, kind, keep, offset, defaults | reading), output)
