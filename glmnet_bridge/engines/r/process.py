"""One worker process, seen from its parent. `worker.py` describes the messages."""

import contextlib
import os
import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from glmnet_bridge.core.errors import EngineError, EngineUnavailableError
from glmnet_bridge.engines.r.runtime import Runtime, StartError, script


class Worker:
    """Starts at once, and waits for R only when first asked for something."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._versions: dict[str, str] | None = None
        functions = script("worker.R")
        try:
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            # Not a StartError: nothing is wrong with this R, so `install-r` must not rebuild it.
            raise EngineUnavailableError(
                f"R needs a temporary folder: {error}. Set TMPDIR to one with room, or use engine='python'."
            ) from error
        try:
            self.process = subprocess.Popen(
                [*runtime.command, str(Path(__file__).with_name("worker.py")), str(functions)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                # Python passes over a full temporary folder, and R would not.
                env={**runtime.environment(), "TMPDIR": tempfile.gettempdir()},
                # The scripts find each other there, and R runs no .Rprofile from the user's data folder.
                cwd=functions.parent,
                # Ctrl-C is the parent's to handle.
                start_new_session=True,
            )
        except OSError as error:
            raise StartError(runtime, str(error), runtime.remedy("rpy2")) from error
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)

    def versions(self) -> dict[str, str]:
        """The versions of "R" and "glmnet"."""
        if self._versions is None:
            status, value = self._receive()
            if status != "ok":
                raise StartError(self.runtime, value, self.runtime.remedy(status))
            self._versions = value
        return self._versions

    def call(self, function: str, argument: dict[str, Any]) -> dict[str, Any]:
        """What `answer` in worker.R returns. None in `argument` is left out, so R sees NULL."""
        self.versions()
        # If the worker is dead, reading the reply says so.
        with contextlib.suppress(OSError):
            self._requests.write(b"." + pickle.dumps((function, _outline(argument)), protocol=5))
            for array in _arrays(argument):
                self._requests.write(np.asfortranarray(array, _type_of(array)).T.data)
            self._requests.flush()
        status, value = self._receive()
        if status != "ok":
            raise EngineError(
                f"R stopped during the fit ({value}). If memory ran out, try engine='python'. "
                "The next call starts a new R."
            )
        return _with_arrays(value)

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        """End the process, also in the middle of a fit. It removes R's scratch folder as it goes."""
        with contextlib.suppress(OSError):
            self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=1)
        self.process.kill()
        self.process.wait()
        self._replies.close()
        self._log.close()

    def disown(self) -> None:
        """In a forked child, let go of the parent's pipes, which would keep its worker alive."""
        with Path(os.devnull).open("r+b") as nothing:
            for pipe in (self._requests, self._replies):
                if not pipe.closed:
                    os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)

    def _receive(self) -> tuple[str, Any]:
        try:
            return pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            code = self.process.wait()
            self._log.seek(0)
            last_words = " ".join(self._log.read().decode(errors="replace").split())[-300:]
            return "died", f"its process ended with code {code} {last_words}".strip()


def _type_of(array: np.ndarray) -> str:
    return "d" if array.dtype.kind == "f" else "i"


def _outline(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _outline(item) for name, item in value.items() if item is not None}
    if isinstance(value, np.ndarray):
        return _type_of(value), value.shape
    return value.item() if isinstance(value, np.generic) else value


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _arrays(item)
    elif isinstance(value, np.ndarray):
        yield value


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_arrays(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_arrays(item) for item in value]
    if isinstance(value, tuple):
        kind, shape, content = value
        return np.frombuffer(content, kind).reshape(shape, order="F")
    return value
