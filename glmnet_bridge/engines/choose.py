"""From the `engine` argument to an engine."""

from glmnet_bridge.core import checks
from glmnet_bridge.core.engine import Engine

ENGINES = ("auto", "python", "r")


def get_engine(name: str, n_jobs: int | None = None) -> Engine:
    """ "auto" is R where the user has set it up, and Python otherwise. "r" never falls back."""
    name = checks.one_of("engine", name.lower() if isinstance(name, str) else name, ENGINES)
    if name != "python":
        from glmnet_bridge.engines.r.engine import REngine, is_set_up

        if name == "r" or is_set_up():
            return REngine(n_jobs or 1)
    from glmnet_bridge.engines.python.engine import PythonEngine

    return PythonEngine(n_jobs)
