"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glmnet_bridge.core.errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        # Renaming would replace a device or a write-protected file without complaint.
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"Can't write {path}: it is read-only, or not a plain file. Name another.")
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Can't write {path}: {error.strerror or error}. Check that the folder exists, "
            "is writable and has room. Any earlier file there is unchanged."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
