"""The other ways in: data frames, the estimator, a study, the command, and the work around a fit.

Run from the repository's root: python -m benchmarks.doors [--quick] [NAME ...]
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import glmnet_bridge as gb
from benchmarks.plain_r import r_versions, run_rscript
from benchmarks.program import ONE_THREAD, Program, Table, seconds, target, times
from benchmarks.timing import best_time
from benchmarks.workloads import simulate
from glmnet_bridge.engines.r.runtime import script

_FOLDS, _USUAL_ROWS = 10, 10_000
_FIRST_FIT = "import glmnet_bridge as gb; gb.glmnet([[1, 2], [2, 1], [3, 5]], [1, 2, 4], engine='python')"

#: What to time, what prepares its argument, and the most that it should cost.
Door = tuple[Callable, Callable | None, float | None]


def main() -> None:
    program = Program.start(__doc__)
    print(r_versions())
    with tempfile.TemporaryDirectory() as folder:
        _fitting_doors(program, Path(folder))
        _commands(program, Path(folder))
        _growth(program, Path(folder))


def _frame(family: str, rows: int, numbers: int = 60, categories: int = 5) -> pd.DataFrame:
    """Correlated numbers, text columns of nine levels, and the outcome y."""
    x, y = simulate(family, rows, numbers + categories)
    frame = pd.DataFrame(x[:, :numbers]).add_prefix("number")
    levels = np.array([f"level {level}" for level in range(9)])
    for index, values in enumerate(x[:, numbers:].T):
        frame[f"category{index}"] = levels[pd.qcut(values, len(levels), labels=False)]
    return frame.assign(y=y)


def _with_gaps(frame: pd.DataFrame, columns: int) -> pd.DataFrame:
    """A twentieth of the values in the first columns go missing."""
    gaps = np.random.default_rng(1).random(frame.shape) < 0.05
    return frame.mask(gaps & (np.arange(frame.shape[1]) < columns))


def _study(frame: pd.DataFrame, family: str, folder: Path, **settings: object) -> gb.Study:
    """With a ledger of its own, so that each one can be assessed."""
    outcome = gb.Target("y", "one row", "one year", "the start", family=family)
    ledger = Path(tempfile.mkdtemp(dir=folder), "ledger.sqlite")
    return gb.Study(frame, outcome, list(frame.columns.drop("y")), ledger=ledger, **settings)


def _audited(study: gb.Study) -> gb.Study:
    study.audit()
    return study


def _fitting_doors(program: Program, folder: Path) -> None:
    title = "Sweeps by other doors"
    program = program.within(title)
    table = Table(title, "door", "time", "array call", "cost", "target")
    for family, rows in (("gaussian", 100_000), ("binomial", 20_000)):
        array_call, doors = _doors(family, 1_000 if program.quick else rows, folder)
        array_time = partial(program.time, array_call)
        for door, (run, prepare, most) in doors.items():
            if program.wants(name := f"{family} {rows:,} × 100, {door}"):
                base, taken = program.in_turns(array_time, partial(program.time, run, prepare))
                goal = target(f"≤ {times(most)}", taken <= most * base) if most else ""
                table.add(name, seconds(taken), seconds(base), times(taken / base), goal)


def _doors(family: str, rows: int, folder: Path) -> tuple[Callable, dict[str, Door]]:
    """The array call, and the doors to the same 100 coded columns, rows and folds."""
    frame, foldid = _frame(family, rows), np.arange(rows) % _FOLDS + 1
    text, y = frame.drop(columns="y"), frame["y"].to_numpy()
    array = np.ascontiguousarray(pd.get_dummies(text, drop_first=True), dtype=float)
    categorical = text.astype(dict.fromkeys(text.filter(like="category"), "category"))
    few_gaps, many_gaps, unmarked = _with_gaps(frame, 10), _with_gaps(frame, 60), gb.Prepare(indicators=False)
    sweep = partial(gb.alpha_sweep, y=y, family=family, foldid=foldid, engine="python")
    estimator = (gb.GlmnetRegressor if family == "gaussian" else gb.GlmnetClassifier)(engine="python")
    study = partial(_study, family=family, folder=folder, split=gb.Split(test=0, folds=foldid))
    tune = partial(gb.Study.tune, engine="python")
    return partial(sweep, array), {
        "frame with text": (partial(sweep, text), None, 1.5),
        "frame with categoricals": (partial(sweep, categorical), None, 1.5),
        "estimator": (partial(estimator.fit, array, y, foldid=foldid), None, 1.5),
        "Study.tune": (tune, lambda: _audited(study(frame)), 1.5),
        "Study.tune, imputing 10 columns": (tune, lambda: _audited(study(few_gaps)), 3),
        "Study.tune, imputing 60 columns": (tune, lambda: _audited(study(many_gaps)), 3),
        "Study.tune, imputing 60 columns, no indicators": (
            tune,
            lambda: _audited(study(many_gaps, prepare=unmarked)),
            3,
        ),
        "new Study, audit and tune": (lambda: tune(study(frame)), None, None),
    }


def _commands(program: Program, folder: Path) -> None:
    title = "Whole commands"
    program = program.within(title)
    table = Table(title, "command", "time", "target")
    frame = _frame("gaussian", 300, 12, 1)
    folds = pd.DataFrame({"fold": np.arange(len(frame)) % _FOLDS + 1})
    for name, content in (("data", frame), ("folds", folds), ("both", frame.join(folds))):
        content.to_csv(folder / f"{name}.csv", index=False)

    def run(*words: object, **variables: str) -> None:
        subprocess.run(
            words, cwd=folder, env=os.environ | ONE_THREAD | variables, check=True, capture_output=True
        )

    def first_fit() -> None:
        run(sys.executable, "-c", _FIRST_FIT, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))

    command = partial(run, Path(sysconfig.get_path("scripts"), "glmnet-bridge"))
    sweep = partial(command, "sweep", "both.csv", "--outcome", "y", "--fold-column", "fold", "--engine")
    plain_sweep = partial(run_rscript, folder, script("alpha_sweep.R"), "data.csv", "y", "folds.csv")
    commands = {
        "import glmnet_bridge": (partial(run, sys.executable, "-c", "import glmnet_bridge"), 0.3),
        "--help": (partial(command, "--help"), 0.3),
        "sweep of a CSV, 300 × 20, Python engine": (partial(sweep, "python"), None),
        "sweep of a CSV, 300 × 20, R engine": (partial(sweep, "r"), None),
        "sweep of a CSV, 300 × 20, Rscript": (plain_sweep, None),
        "demo, Python engine": (partial(command, "demo", "--engine", "python"), None),
        "first fit after installing, with compilation": (first_fit, 20),
    }
    for name, (job, most) in commands.items():
        if program.wants(name):
            taken = best_time(job, runs=program.runs)
            table.add(name, seconds(taken), target(f"< {seconds(most)}", taken < most) if most else "")


def _growth(program: Program, folder: Path) -> None:
    title = "Growth with the rows, at 100 columns"
    program, usual = program.within(title), 300 if program.quick else _USUAL_ROWS
    table = Table(title, "step", f"{usual:,} rows", f"{10 * usual:,} rows", "growth")
    sizes = [_steps(rows, folder) for rows in (usual, 10 * usual)]
    for name in filter(program.wants, sizes[0]):
        small, large = (program.time(*steps[name]) for steps in sizes)
        table.add(name, seconds(small), seconds(large), times(large / small))


def _steps(rows: int, folder: Path) -> dict[str, tuple[Callable, Callable]]:
    """Each step, and what prepares its argument."""
    frame, file = _frame("gaussian", rows, 95), folder / f"{rows}.json"
    new = partial(_study, frame, "gaussian", folder)

    def tuned() -> gb.Study:
        study = new()
        study.tune(engine="python")
        return study

    @cache
    def assessed() -> gb.Study:
        study = tuned()
        study.assess()
        gb.save(study.sweep, file)
        return study

    def draw(plot: Callable, part: str) -> Callable:
        return lambda study: gb.save_plot(plot(getattr(study, part)), folder / "plot.png")

    return {
        "new Study": (lambda _: new(), lambda: None),
        "audit": (gb.Study.audit, new),
        "assess": (gb.Study.assess, tuned),
        "predict": (lambda study: study.predict(frame), assessed),
        "plot_loss": (draw(gb.plot_loss, "sweep"), assessed),
        "plot_path": (draw(gb.plot_path, "sweep"), assessed),
        "plot_residuals": (draw(gb.plot_residuals, "assessment"), assessed),
        "report": (lambda study: gb.write_report(study, folder / "report.html"), assessed),
        "save": (lambda study: gb.save(study.sweep, file), assessed),
        "load": (lambda _: gb.load(file), assessed),
    }


if __name__ == "__main__":
    main()
