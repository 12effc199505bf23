"""Independent fits, spread over cores or a cluster by joblib."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from glmnet_bridge.core import checks
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.core.errors import InputError, warn
from glmnet_bridge.core.progress import progress
from glmnet_bridge.engines.choose import get_engine

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_workers(n_jobs: int | None) -> int:
    """joblib's reading of `n_jobs`: −1 is every core, and None is 1 unless `parallel_config` says more."""
    import joblib

    if n_jobs is not None and (n_jobs := checks.whole_number("n_jobs", n_jobs)) == 0:
        raise InputError("n_jobs can't be 0. Give the number of cores to use, or -1 for all of them.")
    # More workers than cores would only take turns.
    return min(joblib.effective_n_jobs(n_jobs), joblib.effective_n_jobs(-1))


def spread(
    label: str, task: Callable[[Item, Engine], Result], items: Sequence[Item], engine: str, n_jobs: int | None
) -> list[Result]:
    """`task(item, engine)` for each item, in order.

    Every task has one thread, also when there is one worker, so `n_jobs` can't change the last bit.
    """
    import joblib
    from threadpoolctl import threadpool_limits

    workers, local = min(count_workers(n_jobs), len(items)), get_engine(engine, 1)
    results: list[Result] = []
    with progress(label, len(items)) as report, threadpool_limits(1):
        if workers == 1:
            outcomes: Any = ((task(item, local), ()) for item in items)
        else:
            # The name is resolved here, since "auto" could mean another engine on another machine.
            calls = (joblib.delayed(_work)(task, item, local.info.name, os.getpid()) for item in items)
            outcomes = joblib.Parallel(workers, return_as="generator", mmap_mode="c")(calls)
        for result, caught in outcomes:
            results.append(result)
            report(len(results))
            for message, category in caught:
                warn(message, category)
    return results


def _work(
    task: Callable[[Item, Engine], Result], item: Item, name: str, parent: int
) -> tuple[Result, list[tuple[str, type[Warning]]]]:
    """The task's result, and the warnings that the user would not see from another process."""
    from threadpoolctl import threadpool_limits

    engine = get_engine(name, 1)
    if os.getpid() == parent:
        return task(item, engine), []
    with warnings.catch_warnings(record=True, action="always") as caught, threadpool_limits(1):
        return task(item, engine), [(str(warning.message), warning.category) for warning in caught]
