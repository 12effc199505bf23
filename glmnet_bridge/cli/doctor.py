"""`glmnet-bridge doctor`."""

import platform
from dataclasses import asdict

import click

from glmnet_bridge.cli.exits import Exit
from glmnet_bridge.cli.options import echo_json, json_option
from glmnet_bridge.core.version import __version__


@click.command()
@click.option("--require-r", is_flag=True, help="Fail unless the R engine works, even if R was never set up.")
@json_option
def doctor(require_r: bool, as_json: bool) -> None:
    """Say which R was found, what is broken, and the command that mends it.

    It fails if R is set up but does not start. Having no R is no fault: the Python engine needs none.
    """
    from glmnet_bridge.engines.r.doctor import diagnose
    from glmnet_bridge.engines.r.engine import is_set_up

    diagnosis, default = diagnose(), "r" if is_set_up() else "python"
    if as_json:
        versions = {"version": __version__, "python": platform.python_version()}
        echo_json({**versions, "default_engine": default, "r_works": diagnosis.ok, **asdict(diagnosis)})
    else:
        click.echo(f"glmnet_bridge {__version__}, Python {platform.python_version()}, {platform.platform()}")
        click.echo(f"{diagnosis}\nThe default engine is {default!r}.")
    if not diagnosis.ok and (require_r or default == "r"):
        raise SystemExit(int(Exit.ENGINE_UNAVAILABLE))
