"""Building the private R: a conda-forge environment in the user's cache, with no root and no compiler."""

import asyncio
import shutil
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from glmnet_bridge.core.errors import EngineUnavailableError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.engines.r.pool import borrow, stop_idle_workers
from glmnet_bridge.engines.r.runtime import FOLDER_VARIABLE, INSTALL_COMMAND, PrivateR, StartError

PACKAGES = ("r-glmnet ==5.0", "r-base 4.5.*", "rpy2 3.6.*", "python 3.13.*")
_RECEIPT = "\n".join(["glmnet_bridge private R, format 1", *PACKAGES, ""])


def install_r() -> Path:
    """Install R and glmnet 5.0 for `engine="r"`, and return the folder that holds them.

    A sound installation is left alone; a broken or unfinished one is rebuilt. The folder is in the
    user's cache, unless the environment variable GLMNET_BRIDGE_R_DIR names another.
    """
    runtime = PrivateR.default()
    if _is_sound(runtime):
        return runtime.folder
    if any(character.isspace() for character in str(runtime.folder)):
        raise EngineUnavailableError(
            f"conda-forge's R can't run from a path with a space, such as {runtime.folder}. "
            f"Set {FOLDER_VARIABLE} to another folder, and run `{INSTALL_COMMAND}` again."
        )
    try:
        runtime.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(runtime.folder / "install.lock"):
            # Another process may have done the work while this one waited.
            if not _is_sound(runtime):
                _rebuild(runtime)
    except Exception as error:  # rattler's errors have no common base.
        raise EngineUnavailableError(
            f"Installing R in {runtime.folder} failed: {getattr(error, 'fault', error)}. It needs to reach "
            f"conda-forge, and 2 GB in a writable folder ({FOLDER_VARIABLE} chooses another). "
            f"Then run `{INSTALL_COMMAND}` again."
        ) from error
    return runtime.folder


def _is_sound(runtime: PrivateR) -> bool:
    if runtime.missing() or runtime.receipt.read_bytes() != _RECEIPT.encode():
        return False
    try:
        _start_afresh(runtime)
    except StartError:
        return False
    return True


def _start_afresh(runtime: PrivateR) -> None:
    stop_idle_workers()
    with borrow(runtime) as worker:
        worker.versions()


def _rebuild(runtime: PrivateR) -> None:
    """Build in place, because a conda environment holds its own path and can't be moved."""
    downloads = runtime.folder / "downloads"
    runtime.receipt.unlink(missing_ok=True)
    for folder in (runtime.prefix, downloads):
        if folder.exists():
            shutil.rmtree(folder)
    try:
        _run(_fetch(runtime.prefix, downloads))
    except BaseException:
        # What is left is of no use, and may be what fills the disk.
        shutil.rmtree(runtime.prefix, ignore_errors=True)
        raise
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
    _start_afresh(runtime)
    with atomic_path(runtime.receipt) as scratch:
        scratch.write_bytes(_RECEIPT.encode())


def _run(work: Coroutine[None, None, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        asyncio.run(work)
    else:
        # A notebook's thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, work).result()


async def _fetch(prefix: Path, downloads: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    on_terminal = bool(sys.stderr and sys.stderr.isatty())
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=on_terminal)
