"""Threads for large steps: as many as BLAS may use, while BLAS is held to one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from glmnet_bridge.core.arrays import equal_runs

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many values, handing work to another thread costs more than it saves.
_WORTH_SHARING = 200_000


class _Pool(NamedTuple):
    """`threads` counts the caller's, and `idle` the helpers that have nothing to do."""

    helpers: ThreadPoolExecutor
    threads: int
    idle: threading.Semaphore


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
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
            token = _pool.set(_Pool(pool, count, threading.Semaphore(count - 1)))
            try:
                yield
            finally:
                _pool.reset(token)
    finally:
        _blas_lock.release()


def thread_count(size: float) -> int:
    """The threads that `in_parallel` would use for work on `size` values."""
    pool = _pool.get()
    return pool.threads if pool and size >= _WORTH_SHARING else 1


def fair_runs(count: int, longest: int) -> list[slice]:
    """Equal runs of up to `longest` items. Their number suits two threads, and four where they are many."""
    runs = -(-count // longest)
    return equal_runs(count, runs + -runs % (1 if runs < 2 else 2 if runs < 10 else 4))


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], size: float) -> list[Result]:
    """`function` of each item, in order.

    The calling thread takes the first item, and shares the rest with the threads that are idle. So calls
    can be nested.
    """
    pool, count = _pool.get(), min(thread_count(size), len(items))
    if pool is None or count < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    waiting = iter(range(1, len(items)))

    def work(*first: int) -> None:
        try:
            for index in chain(first, waiting):
                results[index] = function(items[index])
        finally:
            # After an error or Ctrl-C, leave the other threads nothing more to do.
            for _ in waiting:
                pass

    def help_out() -> None:
        try:
            work()
        finally:
            pool.idle.release()

    claimed = sum(pool.idle.acquire(blocking=False) for _ in range(count - 1))
    helpers = [pool.helpers.submit(copy_context().run, help_out) for _ in range(claimed)]
    work(0)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(items))]
