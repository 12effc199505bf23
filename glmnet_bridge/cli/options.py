"""Options and output that several commands share."""

import functools
import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from glmnet_bridge.core.errors import EngineUnavailableError, InputError

Command = Callable[..., Any]
FILE = click.Path(dir_okay=False, path_type=Path)


def split_numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(float(item) for item in text.replace(",", " ").split())
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 0,0.5,1.") from None


def ending_in(*suffixes: str) -> Callable[..., Path | None]:
    """A callback that refuses another kind of file name before any work is done."""

    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}.")
        return path

    return check


def grouped(keyword: str, options: dict[str, Callable[[Command], Command]]) -> Callable[[Command], Command]:
    """Add options to a command, which receives those that were given as one dict named `keyword`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**arguments: Any) -> Any:
            values = {name: arguments.pop(name) for name in options}
            given = {name: value for name, value in values.items() if value is not None and value != ()}
            return command(**arguments, **{keyword: given})

        wrapped: Command = collect
        for option in reversed(options.values()):
            wrapped = option(wrapped)
        return wrapped

    return decorate


#: The command receives `reading`, the keyword arguments for `read_table`.
reading_options = grouped(
    "reading",
    {
        "text": click.option("--text", multiple=True, metavar="COLUMN", help="Read this column as labels."),
        "number": click.option(
            "--number",
            multiple=True,
            metavar="COLUMN",
            help="Read this column as numbers, without $ or a unit.",
        ),
        "na": click.option("--na", multiple=True, metavar="WORD", help="A word that means a missing value."),
        "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        "dayfirst": click.option(
            "--day-first/--month-first", "dayfirst", default=None, help="How to read 01/02/2024."
        ),
        "ignore_case": click.option(
            "--ignore-case", is_flag=True, default=None, help="Merge labels such as Yes and yes."
        ),
        "sheet": click.option("--sheet", metavar="NAME", help="The worksheet to read."),
        "skip": click.option("--skip", type=int, metavar="N", help="The number of lines above the header."),
        "delimiter": click.option("--delimiter", metavar="CHAR", help="What separates a text file's fields."),
        "encoding": click.option(
            "--encoding", metavar="NAME", help="A text file's encoding, such as cp1250."
        ),
    },
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["auto", "python", "r"], case_sensitive=False),
    default="auto",
    help="auto, the default, takes R where it is set up.",
)
plot_option = click.option(
    "--plot",
    type=FILE,
    callback=ending_in(".png", ".svg", ".pdf"),
    help="Draw the loss curves in this .png, .svg or .pdf file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of text.")


def start_r_early() -> None:
    """R loads in its own process while this one loads pandas and the file. The fit reports any fault."""
    from glmnet_bridge.engines.r.runtime import chosen_runtime

    if not (runtime := chosen_runtime()).missing():
        from glmnet_bridge.engines.r.pool import borrow

        with suppress(EngineUnavailableError), borrow(runtime):
            pass


def check_outputs(inputs: Sequence[Path], *outputs: Path | None) -> None:
    """Refuse, before any long work, an output that can't be written or would replace an input or another."""
    taken = {path.expanduser().resolve() for path in inputs}
    for output in filter(None, outputs):
        target = output.expanduser().resolve()
        if target in taken or (target.exists() and any(p.exists() and target.samefile(p) for p in taken)):
            raise InputError(f"Writing {output} would replace a file that this command uses. Name another.")
        if not target.parent.is_dir():
            raise InputError(f"Can't write {output}: there is no folder {output.parent}. Create it first.")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"Can't write {output}: its folder is read-only. Name a file in another.")
        taken.add(target)


def echo_json(result: dict[str, Any]) -> None:
    """Print strict JSON: numpy values become plain ones, and what is not finite becomes null."""
    click.echo(json.dumps(_plain(result), indent=2, default=str))


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
