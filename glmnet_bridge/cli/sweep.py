"""`glmnet-bridge sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import glmnet_bridge as gb
from glmnet_bridge.cli.model_options import fitting_options, role_options
from glmnet_bridge.cli.options import (
    FILE,
    check_outputs,
    echo_json,
    ending_in,
    engine_option,
    json_option,
    plot_option,
    reading_options,
    start_r_early,
)

if TYPE_CHECKING:
    from glmnet_bridge.tuning.sweep import Sweep

_MOST_COEFFICIENTS = 30


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@role_options
@fitting_options
@click.option("--rule", type=click.Choice(["min", "1se"]), default="min", help="Default: min.")
@engine_option
@click.option("--jobs", type=int, help="How many cores to use; -1 for all.")
@plot_option
@click.option(
    "--save", type=FILE, callback=ending_in(".json"), help="Save the model in this .json file, for `predict`."
)
@json_option
@reading_options
def sweep(
    file: Path,
    roles: dict[str, Any],
    fitting: dict[str, Any],
    rule: str,
    engine: str,
    jobs: int | None,
    plot: Path | None,
    save: Path | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Cross-validate several alphas on the same folds of FILE, and select one model.

    FILE is a CSV, TSV, Excel, Parquet or rds table, or a folder of Parquet files too large for memory.
    Each column without another role is a predictor.

    \b
      glmnet-bridge sweep hitters.csv --outcome Salary --seed 1 --plot loss.png
      glmnet-bridge sweep claims.xlsx --outcome claims --family poisson --exposure years
    """
    check_outputs([file], plot, save)
    if engine != "python" and file.is_file():
        start_r_early()
    from glmnet_bridge.cli.roles import Roles

    options = {**fitting, "rule": rule, "engine": engine, "n_jobs": jobs}
    if file.is_dir():
        from glmnet_bridge.cli.folders import sweep_folder

        result = sweep_folder(file, Roles(**roles), reading, **options)
    else:
        result = gb.alpha_sweep(**Roles(**roles).read(file, reading), **options)
    try:
        if save:
            gb.save(result, save)
        if plot:
            gb.save_plot(gb.plot_loss(result), plot)
    finally:
        # A full disk must not cost the result of a long fit.
        if as_json:
            echo_json(sweep_summary(result))
        else:
            click.echo(f"{result}\n\n{_coefficient_text(result)}")


def sweep_summary(sweep: "Sweep") -> dict[str, Any]:
    """What `--json` prints."""
    best, fit = sweep.best, sweep.best_fit.glmnet_fit
    return {
        "alpha": best.alpha,
        "lambda": best.lambda_,
        **({"gamma": best.gamma} if sweep.best_fit.relaxed else {}),
        "cvm": best.cvm,
        "cvsd": best.cvsd,
        "nzero": best.nzero,
        "measure": sweep.type_measure,
        "rule": sweep.rule,
        "family": str(fit.family),
        "event": fit.event,
        "rows": fit.nobs,
        "folds": len(sweep.best_fit.plan.folds),
        "seed": sweep.seed,
        "fold_hash": sweep.fold_hash,
        "engine": sweep.engine,
        "engine_version": sweep.engine_version,
        "table": sweep.table.to_dict("records"),
        "coefficients": sweep.coef().to_dict(),
        "notes": sweep.notes,
    }


def _coefficient_text(sweep: "Sweep") -> str:
    table = sweep.coef()
    used = table[table != 0] if table.ndim == 1 else table[(table != 0).any(axis=1)].rename_axis(columns=None)
    lines = [f"Non-zero coefficients, from {sweep.best_fit.glmnet_fit.nobs:,} rows:"]
    lines.append(
        used.head(_MOST_COEFFICIENTS).to_string(float_format="{:.6g}".format) if len(used) else "none"
    )
    if len(used) > _MOST_COEFFICIENTS:
        lines.append(f"... and {len(used) - _MOST_COEFFICIENTS:,} more; --json prints all.")
    return "\n".join(lines)
