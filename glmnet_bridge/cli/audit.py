"""`glmnet-bridge audit`."""

from pathlib import Path

import click

from glmnet_bridge.cli.exits import Exit
from glmnet_bridge.cli.options import echo_json, json_option
from glmnet_bridge.cli.study_files import study_argument


@click.command()
@study_argument
@json_option
def audit(path: Path, as_json: bool) -> None:
    """Check a study's predictors and split for leaks. It exits with 3 if a finding blocks tuning."""
    from glmnet_bridge.study.study_file import read_study_file

    study = read_study_file(path).study()
    result = study.audit()
    if as_json:
        findings = [{**vars(finding), "message": finding.message} for finding in result.findings]
        rows = study.row_counts.set_index("step")["rows"].to_dict()
        left_out = {"later": result.later, "undeclared": result.undeclared}
        echo_json({"blocked": result.blocked, "findings": findings, "rows": rows, **left_out})
    else:
        click.echo(f"{study}\n\n{result}")
    if result.blocked:
        raise SystemExit(int(Exit.LEAKAGE))
