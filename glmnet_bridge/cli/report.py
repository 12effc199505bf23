"""`glmnet-bridge report`."""

from pathlib import Path

import click

import glmnet_bridge as gb
from glmnet_bridge.cli.options import FILE, check_outputs, ending_in
from glmnet_bridge.cli.study_files import study_argument, tuned_study


@click.command()
@study_argument
@click.option(
    "--output",
    "--out",
    "-o",
    type=FILE,
    callback=ending_in(".html", ".htm"),
    help="Default: study.report.html.",
)
@click.option(
    "--scoring-table",
    type=FILE,
    callback=ending_in(".csv", ".xlsx"),
    help="Also write this .csv or .xlsx file.",
)
@click.option(
    "--r-script", type=FILE, callback=ending_in(".r"), help="Also write this .R file, and its data."
)
def report(path: Path, output: Path | None, scoring_table: Path | None, r_script: Path | None) -> None:
    """Write the report of a study as one HTML file. It never uses the test rows."""
    from glmnet_bridge.study.study_file import read_study_file

    output = output or path.with_suffix(".report.html")
    check_outputs([path, read_study_file(path).data_path], output, scoring_table, r_script)
    study = tuned_study(path, required=bool(scoring_table or r_script))
    gb.write_report(study, output)
    click.echo(f"Wrote the report to {output}.")
    if scoring_table:
        gb.write_scoring_table(study, scoring_table)
        click.echo(f"Wrote the scoring table to {scoring_table}.")
    if r_script:
        gb.write_r_script(study, r_script)
        click.echo(
            f"Wrote the R script to {r_script}, and the development rows to {r_script.stem}_data beside it."
        )
