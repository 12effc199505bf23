"""The `glmnet-bridge` command. A subcommand's module loads only when it runs."""

import atexit
import gc
import importlib
from typing import Any

import click

from glmnet_bridge.cli.exits import as_messages
from glmnet_bridge.core.errors import suggestion
from glmnet_bridge.core.version import __version__

# Each is the click command of that name in the module of that name.
COMMANDS = {
    "demo": "Run the whole workflow on simulated data.",
    "sweep": "Cross-validate several alphas on a file, and select a model.",
    "compare": "Check that R and the Python engine agree on a file.",
    "init": "Write a study file for a table.",
    "audit": "Check a study's predictors and split for leaks.",
    "tune": "Select a study's model on its development rows.",
    "assess": "Score the selected model on the test rows, once.",
    "report": "Write a study's HTML report, scoring table or R script.",
    "predict": "Predict the rows of a file from a saved model or a study.",
    "doctor": "Show which engines work, and how to mend the others.",
    "install-r": "Install a private R with glmnet, without root.",
}


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Searching the libraries' objects for cycles, as they load and at exit, is a quarter of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. {suggestion(cmd_name, COMMANDS)}")
        name = cmd_name.replace("-", "_")
        return getattr(importlib.import_module(f"glmnet_bridge.cli.{name}"), name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with as_messages():
            return super().invoke(ctx)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="glmnet-bridge")
def main() -> None:
    """Tune glmnet models on R's own code or on a faster Python engine.

    Start with `glmnet-bridge demo`, or `glmnet-bridge sweep FILE --outcome COLUMN`.
    """
