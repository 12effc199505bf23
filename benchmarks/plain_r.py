"""R's own glmnet, run by Rscript and timed inside R. It shares no code with the R engine."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.jobs import Job
from benchmarks.timing import ENOUGH_SECONDS
from tests.rscript import rscript

#: A path's lambdas (L,) and coefficients (K, 1 + p, L).
Solution = tuple[np.ndarray, np.ndarray]

_VERSIONS = """cat("R ", format(getRversion()), ", glmnet ", packageDescription("glmnet")$Version,
    ", BLAS ", basename(extSoftVersion()[["BLAS"]]), ".", sep = "")"""


def run_rscript(folder: Path, *arguments: object) -> str:
    done = rscript(folder, *arguments)
    if done.returncode:
        raise RuntimeError(f"Rscript failed:\n{done.stderr}")
    return done.stdout


def r_versions() -> str:
    return run_rscript(Path.cwd(), "-e", _VERSIONS.replace("\n", ""))


def time_plain_r(job: Job, runs: int, cross_validate: bool = True) -> tuple[float, list[Solution]]:
    """The seconds, and each alpha's fit to all rows."""
    arrays = {"x": job.x, "y": job.outcome_columns(), "alphas": job.alphas}
    if sparse.issparse(job.x):
        entries = job.x.tocoo()
        arrays |= {"x": entries.data, "rows": entries.row + 1, "columns": entries.col + 1}
    if job.folds and cross_validate:
        arrays["foldid"] = job.foldid
    n, p = job.x.shape
    settings = {"family": job.family, "n": n, "p": p, "runs": runs, "enough": ENOUGH_SECONDS}
    settings["relax"] = int(job.options.get("relax", False))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame([settings]).to_csv(folder / "job.csv", index=False)
        for file, values in arrays.items():
            np.asarray(values, dtype=float).ravel("F").tofile(folder / file)
        run_rscript(folder, Path(__file__).with_suffix(".R"))
        solutions = [_read_solution(folder, number + 1) for number in range(len(job.alphas))]
        return np.fromfile(folder / "seconds").item(), solutions


def _read_solution(folder: Path, number: int) -> Solution:
    lambdas = np.fromfile(folder / f"lambdas{number}")
    intercepts = np.fromfile(folder / f"intercepts{number}").reshape(-1, 1, len(lambdas))
    slopes = np.fromfile(folder / f"slopes{number}").reshape(len(intercepts), -1, len(lambdas))
    return lambdas, np.concatenate([intercepts, slopes], axis=1)
