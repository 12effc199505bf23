"""The errors and warnings that users see, and the phrases their messages share."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

_PACKAGE = "glmnet_bridge."


class GlmnetError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(GlmnetError, ValueError):
    """The data, a file or an argument can't be used."""


class LeakageError(GlmnetError):
    """The audit found exact evidence that a predictor reveals the outcome."""


class HoldoutError(GlmnetError):
    """The test rows are spent, or their ledger can't be trusted."""


class EngineError(GlmnetError, RuntimeError):
    """An engine failed to produce a model."""


class EngineUnavailableError(EngineError):
    """The engine that was asked for can't be started."""


class GlmnetWarning(UserWarning):
    """Base of every warning that this package gives."""


class ConvergenceWarning(GlmnetWarning):
    """A path ended early; the part that is returned has converged."""


class RWarning(GlmnetWarning):
    """A warning from R, in R's words."""


def warn(message: str, category: type[Warning] = GlmnetWarning) -> None:
    """Warn, pointing at the user's own line."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    ours = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith(_PACKAGE), frames)
    warnings.warn(message, category, stacklevel=1 + sum(1 for _ in ours))


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Quote the first few items and count the rest."""
    shown = [repr(item.item() if hasattr(item, "item") else item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    by_key = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_key, n=1)
    if nearest:
        return f"Did you mean {by_key[nearest[0]]!r}?"
    return f"Choose from {listing(by_key.values(), most=12)}."
