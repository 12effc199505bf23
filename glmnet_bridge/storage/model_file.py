"""Saving a model as JSON, and loading it again. Nothing in a file is ever run as code."""

import hashlib
import json
import os
import zlib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from glmnet_bridge.core.errors import GlmnetError, InputError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.core.version import __version__
from glmnet_bridge.storage.model_records import Contents

FORMAT = "glmnet_bridge model"
VERSION = 1
MOST_BYTES = 2 * 10**9


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a JSON file, which is either whole or untouched.

    The file holds the paths, curves, folds, levels, knots and preparation. It holds no training rows, so
    a loaded model needs `x=` and `y=` for `exact=True`, and has no `fit_preval`.

    Parameters
    ----------
    model : the result of `glmnet`, `cv_glmnet`, `alpha_sweep` or `repeated_sweep`; or a tuned `Study`,
        whose `model` is saved
    """
    try:
        body = _canonical(Contents.of(model).model.model_dump())
    except ValueError as error:
        raise InputError(f"Can't save this {type(model).__name__}: {_reason(error)}.") from None
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "sha256": _digest(body)}
    text = f'{json.dumps(header)[:-1]},\n"model": {body}}}\n'
    if len(text) > MOST_BYTES:
        raise InputError(f"The file would be over {MOST_BYTES:,} bytes. Save one fit, or fewer lambdas.")
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="ascii")


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. The model predicts the same values, and needs no R.

    Raises
    ------
    InputError : if the file is cut short, was edited, or is in a newer format
    """
    document = _read(path)
    try:
        if document.get("sha256") != _digest(_canonical(document.get("model"))):
            raise ValueError("its contents don't match their checksum")
        return Contents.model_validate({"model": document["model"]}).model.build()
    except (ValueError, LookupError, OverflowError, RecursionError, zlib.error, GlmnetError) as error:
        raise InputError(
            f"{path} is damaged or was edited: {_reason(error)}. "
            "Restore it from a copy, or save the model again."
        ) from None
    except MemoryError:
        raise InputError(f"The model in {path} does not fit in free memory.") from None


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over {MOST_BYTES:,} bytes, the limit for a model file.")
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}. Check the path.") from None
    except InputError:
        raise
    except (ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{path} is not a model file, or is cut short or damaged: it is not valid JSON. "
            "Give a file that save() wrote; for a model from R, use read_rds()."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a glmnet_bridge model file. Give a file that save() wrote.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged or was edited: it has no valid format version.")
    if version > VERSION:
        raise InputError(
            f"{path} is in model format version {version}, newer than the version {VERSION} that "
            f"glmnet_bridge {__version__} reads. Upgrade glmnet_bridge."
        )
    return document


def _canonical(model: Any) -> str:
    """The same text for the same contents, however a file is indented."""
    return json.dumps(model, sort_keys=True, separators=(",", ":"), allow_nan=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _reason(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return str(error).rstrip(".")
