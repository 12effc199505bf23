"""A progress bar for long work, shown only on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BAR_IN_USE = threading.Lock()


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the amount done so far. Only the outermost task gets a bar."""
    if not (sys.stderr and sys.stderr.isatty() and _BAR_IN_USE.acquire(blocking=False)):
        yield lambda done: None
        return
    try:
        from tqdm import tqdm

        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
        with tqdm(desc=label, total=total, delay=1, miniters=0, leave=False, bar_format=layout) as bar:
            yield lambda done: bar.update(done - bar.n)
    finally:
        _BAR_IN_USE.release()
