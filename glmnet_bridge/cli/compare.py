"""`glmnet-bridge compare`."""

from pathlib import Path
from typing import Any

import click

import glmnet_bridge as gb
from glmnet_bridge.cli.exits import Exit
from glmnet_bridge.cli.model_options import fitting_options, role_options
from glmnet_bridge.cli.options import (
    FILE,
    check_outputs,
    echo_json,
    json_option,
    plot_option,
    reading_options,
    start_r_early,
)


@click.command()
@click.argument("file", type=FILE)
@role_options
@fitting_options
@click.option("--statsmodels", is_flag=True, help="Have statsmodels check too. R is then optional.")
@plot_option
@json_option
@reading_options
def compare(
    file: Path,
    roles: dict[str, Any],
    fitting: dict[str, Any],
    statsmodels: bool,
    plot: Path | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Run the sweep on FILE with both engines, on the same folds and at a tight tolerance.

    The exit code is 7 if they disagree.
    """
    check_outputs([file], plot)
    start_r_early()
    from glmnet_bridge.cli.roles import Roles

    result = gb.compare_engines(**Roles(**roles).read(file, reading), **fitting, statsmodels=statsmodels)
    sweep = result.sweeps["python"]
    if as_json:
        versions = {name: one.engine_version for name, one in result.sweeps.items()}
        facts = {"rows": sweep.best_fit.glmnet_fit.nobs, "seed": sweep.seed, "engines": versions}
        echo_json(
            {"agree": result.agree, **facts, "table": result.table.to_dict("records"), "notes": result.notes}
        )
    else:
        click.echo(result)
        if "seed" not in fitting and sweep.seed is not None:
            click.echo(f"To repeat these folds, add --seed {sweep.seed}.")
    if plot:
        gb.save_plot(gb.plot_comparison(result) if "r" in result.sweeps else gb.plot_loss(sweep), plot)
    if not result.agree:
        raise SystemExit(int(Exit.DISAGREEMENT))
