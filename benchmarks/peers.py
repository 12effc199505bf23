"""The Python engine beside scikit-learn, glum, adelie and glmstar, on the same folds and lambdas.

Run from the repository's root: python -m benchmarks.peers [--quick] [NAME ...]
The first run installs the peers in build/peers. Delete that folder to get their latest releases.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.accuracy import tight_fits
from benchmarks.jobs import Job, chosen_jobs
from benchmarks.peer_solvers import PEERS
from benchmarks.peer_sweep import slope_error
from benchmarks.plain_r import r_versions, time_plain_r
from benchmarks.program import ONE_THREAD, Program, Table, seconds, target, times
from benchmarks.workloads import TARGETS
from glmnet_bridge.tuning.optimality import Terms

_ROOT = Path(__file__).resolve().parents[1]
# adelie holds numpy back, which would slow the others.
_ENVIRONMENTS = {"common": ("scikit-learn", "glum", "glmstar"), "adelie": ("adelie",)}
_TARGET, _ALLOWED_ERROR = 2, 2
_PATIENCE, _LEAST_SECONDS = 6, 5
_ABOUT = """
import sys, scipy.linalg, threadpoolctl
from importlib.metadata import version
kernels = {info.get("architecture", "unknown") for info in threadpoolctl.threadpool_info()} - {"unknown"}
print(*(f"{name} {version(name)}," for name in [*sys.argv[1:], "numpy"]), "BLAS kernel", *sorted(kernels))
"""
_LEGEND = f"""
A peer's cell has its time, that as a multiple of ours, and its error. For each alpha it gets the loosest
tolerance at which the error is at most {_ALLOWED_ERROR} times R's, and it is spared computing the loss.
It is stopped at {_PATIENCE} times our time (at least {_LEAST_SECONDS} s), or once one alpha's fit to all rows
has taken a third of that."""


def main() -> None:
    program, pythons = Program.start(__doc__), {}
    print(r_versions())
    for name, peers in _ENVIRONMENTS.items():
        python = _environment(name, peers)
        pythons |= dict.fromkeys(peers, python)
        print(subprocess.check_output([python, "-c", _ABOUT, *peers], text=True).strip() + ".")
    table = Table("Peers", "workload", "ours", "R's error", *PEERS, "faster than the fastest by", "target")
    for job in chosen_jobs(program, TARGETS):
        ours = job.time(program)[0]
        limit = max(_PATIENCE * ours, 1 if program.quick else _LEAST_SECONDS)
        with tempfile.TemporaryDirectory() as folder:
            r_error = _write_job(job, Path(folder), limit, program.runs)
            results = [_run(peer, pythons[peer], job, Path(folder), ours, limit) for peer in PEERS]
        ratio = min(ratio for ratio, _ in results)
        lead = times(ratio) if ratio < np.inf else f"> {times(limit / ours)}"
        goal = target(times(_TARGET), ratio >= _TARGET)
        table.add(job.name, seconds(ours), f"{r_error:.0e}", *(cell for _, cell in results), lead, goal)
    print(_LEGEND)


def _environment(name: str, packages: tuple[str, ...]) -> Path:
    """Its Python, installed on first use."""
    folder = _ROOT / "build" / "peers" / name
    python, receipt = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "installed"
    if not receipt.exists():
        print(f"Installing {', '.join(packages)} in {folder}.", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages, "threadpoolctl"], check=True)
        receipt.touch()
    return python


def _write_job(job: Job, folder: Path, limit: float, runs: int) -> float:
    """The data, and the optimum on R's lambdas. Returns the error of R at its default tolerance."""
    arrays, optima, from_r = {}, [], []
    for fit, (lambdas, coefs) in zip(tight_fits(job), time_plain_r(job, 1, False)[1], strict=True):
        count = min(len(lambdas), len(fit.lambdas))
        spread = Terms.of(fit.training.problem, fit.alpha).spread[:, None]
        optima.append(fit.path.coefs[:, 1:, :count] * spread)
        from_r.append(coefs[:, 1:, :count] * spread)
        arrays |= {f"lambdas {fit.alpha}": lambdas[:count], f"slopes {fit.alpha}": optima[-1]}
    if sparse.issparse(job.x):
        sparse.save_npz(folder / "x.npz", job.x)
    else:
        arrays["x"] = job.x
    error = max(map(slope_error, from_r, optima))
    arrays |= {"y": job.outcome_columns().squeeze(), "foldid": job.foldid, "alphas": job.alphas}
    np.savez(
        folder / "job", family=job.family, error=_ALLOWED_ERROR * error, limit=limit, runs=runs, **arrays
    )
    return error


def _run(peer: str, python: Path, job: Job, folder: Path, ours: float, limit: float) -> tuple[float, str]:
    """The peer's time as a multiple of ours, which is infinite if it did not finish, and its cell."""
    if reason := PEERS[peer].lacks.get(job.family):
        return np.inf, reason
    stopped = folder / "stopped"
    stopped.write_text("")
    command = [python, "-m", "benchmarks.peer_sweep", peer, folder]
    done = subprocess.run(command, cwd=_ROOT, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if stopped.read_text():
        return np.inf, f"> {times(limit / ours)}"
    if done.returncode:
        raise RuntimeError(f"{peer} failed on {job.name}:\n{done.stderr}")
    result = json.loads((folder / "result.json").read_text())
    ratio = result["seconds"] / ours
    return ratio, f"{seconds(result['seconds'])}, {times(ratio)}, {result['error']:.0e}"


if __name__ == "__main__":
    main()
