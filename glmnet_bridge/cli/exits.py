"""The one place where errors and warnings become messages and exit codes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click

from glmnet_bridge.core import errors


class Exit(IntEnum):
    """1 is left to Python, for a fault in this program."""

    INPUT = 2  # click's code for a wrong option, too
    LEAKAGE = 3
    HOLDOUT = 4
    ENGINE_UNAVAILABLE = 5
    ENGINE_FAILED = 6
    DISAGREEMENT = 7
    SYSTEM = 8
    INTERRUPTED = 130


_CODES = {
    errors.LeakageError: Exit.LEAKAGE,
    errors.HoldoutError: Exit.HOLDOUT,
    errors.EngineUnavailableError: Exit.ENGINE_UNAVAILABLE,
    errors.EngineError: Exit.ENGINE_FAILED,
    errors.GlmnetError: Exit.INPUT,
    OSError: Exit.SYSTEM,
}


@contextmanager
def as_messages() -> Iterator[None]:
    """Print each warning once, and end on an error with its message and code. Both go to stderr."""
    shown = set()

    def show(message: Warning | str, *details: object, **more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Warning: {message}", err=True)

    # A Windows pipe can't encode every column name, or even λ.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", errors.GlmnetWarning)
            warnings.showwarning = show
            yield
    except BrokenPipeError:
        raise  # click ends quietly when a reader such as `head` has had enough.
    except KeyboardInterrupt:
        _stop("Interrupted.", Exit.INTERRUPTED)
    except MemoryError:
        _stop("Error: Out of memory. Use fewer rows, columns or jobs.", Exit.SYSTEM)
    except (errors.GlmnetError, OSError) as error:
        _stop(f"Error: {error}", next(code for kind, code in _CODES.items() if isinstance(error, kind)))


def _stop(message: str, code: Exit) -> None:
    click.echo(message, err=True)
    raise SystemExit(int(code))
