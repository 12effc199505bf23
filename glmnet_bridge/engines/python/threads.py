"""Threads for the engine's large steps. It uses as many as BLAS may, and holds BLAS to one meanwhile."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many values, handing work to another thread costs more than it saves.
_WORTH_SHARING = 200_000

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)
_blas_lock = threading.Lock()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads(size: int, count: int | None) -> Iterator[None]:
    """Let `in_parallel` use threads, for a problem of `size` values. One caller at a time gets them."""
    if size < _WORTH_SHARING or not _blas_lock.acquire(blocking=False):
        yield
        return
    try:
        count = count or min((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(max(count - 1, 1)) as pool:
            token = _pool.set((pool, count))
            try:
                yield
            finally:
                _pool.reset(token)
    finally:
        _blas_lock.release()


def thread_count(size: float) -> int:
    """The threads that `in_parallel` would use for work on `size` values."""
    pool = _pool.get()
    return pool[1] if pool and size >= _WORTH_SHARING else 1


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], size: float) -> list[Result]:
    """`function` of each item, in order. The calling thread takes its share."""
    pool, count = _pool.get(), min(thread_count(size), len(items))
    if pool is None or count < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    waiting = iter(range(len(items)))

    def work() -> None:
        token = _pool.set(None)
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            _pool.reset(token)
            # After an error or Ctrl-C, leave the other threads nothing more to do.
            for _ in waiting:
                pass

    helpers = [pool[0].submit(copy_context().run, work) for _ in range(count - 1)]
    work()
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(items))]
