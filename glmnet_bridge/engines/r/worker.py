"""The program that embeds R and answers calls to the functions of r_scripts/worker.R.

It runs on the private R's Python too, so it imports only rpy2 and the standard library.

A request is one byte, a pickle of (function, argument), and then the bytes of the argument's arrays.
A reply is a pickle of (status, value). Lists are dicts or lists. An array is a tuple of its type
("d" for float64, "i" for int32) and shape, in R's column order; in a reply its bytes are a third item.
"""

import contextlib
import ctypes
import io
import math
import os
import pickle
import shutil
import struct
import sys
import threading
from typing import Any, NoReturn

# Only R's own cleanup is left to do at exit, and that would wait for a running fit.
_scratch_folders: list[str] = []


class Requests:
    """Standard input. While R computes, a thread waits on it, and ends the process when the parent goes."""

    def __init__(self) -> None:
        self.stream = os.fdopen(os.dup(0), "rb")
        self.started, self.received = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while self.stream.read(1):
            self.started.release()
            self.received.acquire()
        leave()


class EmbeddedR:
    def __init__(self) -> None:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import callbacks, embedded

        callbacks.consolewrite_print = callbacks.consolewrite_warnerror = lambda text: None
        embedded.set_initoptions(("rpy2", "--quiet", "--no-save", "--no-restore"))
        rinterface.initr(interactive=False)
        self.r, self.base = rinterface, rinterface.baseenv
        _scratch_folders.append(self.base["tempdir"]()[0])

    def load(self, script: str) -> Any:
        """Run the script, and return the versions that it found."""
        self.base["source"](script)
        return self.from_r(self.r.globalenv["versions"]())

    def answer(self, requests: Requests) -> Any:
        requests.started.acquire()
        function, argument = pickle.load(requests.stream)
        argument = self.to_r(argument, requests.stream)
        requests.received.release()
        return self.from_r(self.r.globalenv["answer"](function, argument))

    def to_r(self, value: Any, stream: io.BufferedReader) -> Any:
        if isinstance(value, dict):
            return self.base["list"](**{name: self.to_r(item, stream) for name, item in value.items()})
        if not isinstance(value, tuple):
            return value
        kind, shape = value
        vector = self.base["double" if kind == "d" else "integer"](float(math.prod(shape)))
        # Read straight into R's memory, so that a large x is not copied again.
        if len(vector) and stream.readinto(memory := _memory_of(vector)) < len(memory):
            leave()
        if len(shape) > 1:
            vector.do_slot_assign("dim", self.r.IntSexpVector(shape))
        return vector

    def from_r(self, value: Any) -> Any:
        if isinstance(value, self.r.ListSexpVector):
            items = [self.from_r(item) for item in value]
            return dict(zip(value.names, items, strict=True)) if value.names else items
        if isinstance(value, self.r.StrSexpVector):
            return value[0]
        shape = tuple(value.do_slot("dim")) if "dim" in value.list_attrs() else (len(value),)
        kind = "d" if isinstance(value, self.r.FloatSexpVector) else "i"
        return kind, shape, bytes(_memory_of(value)) if len(value) else b""


def _memory_of(vector: Any) -> Any:
    """The bytes of a vector of numbers, in place. They are valid while the vector lives."""
    # rpy2's own memoryview needs numpy, and its array interface exposes only the first element.
    layout = vector.__array_interface__
    address = ctypes.addressof(ctypes.c_char.from_buffer(layout["data"]))
    return (ctypes.c_char * (len(vector) * struct.calcsize(layout["typestr"][1]))).from_address(address)


def leave() -> NoReturn:
    for folder in _scratch_folders:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main(script: str) -> None:
    requests, replies = Requests(), os.fdopen(os.dup(1), "wb")
    # Nothing that R or rpy2 reads or prints may touch the two channels.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(status: str, value: Any) -> None:
        pickle.dump((status, value), replies, protocol=5)
        replies.flush()

    stage = "rpy2"
    with contextlib.suppress(BrokenPipeError):
        try:
            r = EmbeddedR()
            stage = "glmnet"
            reply("ok", r.load(script))
            stage = "call"
            while True:
                reply("ok", r.answer(requests))
        except Exception as error:  # rpy2 fails to load with many kinds of error, none an ImportError.
            reply(stage, " ".join(str(error).split()) or type(error).__name__)
    leave()


if __name__ == "__main__":
    main(sys.argv[1])
