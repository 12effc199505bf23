"""One rule for every timing. The peers' environments import this too, so it needs only Python itself."""

import time
from collections.abc import Callable

MOST_RUNS, ENOUGH_SECONDS, ROUNDS = 5, 3.0, 3
RULE = (
    f"Wall clock, warm; the best of {MOST_RUNS} runs, or of fewer once they have taken {ENOUGH_SECONDS:g} s."
)


def best_time(run: Callable, prepare: Callable | None = None, runs: int = MOST_RUNS) -> float:
    """Seconds for `run()`, or for `run(prepare())` without the time to prepare."""
    times: list[float] = []
    while len(times) < runs and sum(times) < ENOUGH_SECONDS:
        arguments = [prepare()] if prepare else []
        start = time.perf_counter()
        run(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def best_in_turns(*timers: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Each timer's best. They take turns, because a shared machine's speed drifts."""
    return [min(times) for times in zip(*([timer() for timer in timers] for _ in range(rounds)), strict=True)]
