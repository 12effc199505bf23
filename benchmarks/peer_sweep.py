"""One peer's sweep of one job. `peers` starts this in the peer's environment, with a folder to work in.

Each alpha gets the loosest tolerance at which its fit to all rows is within the allowed error. The timed job
is those fits, each fold's, and the held-out linear predictors; computing a loss from them is left out.
"""

import faulthandler
import json
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.peer_solvers import PEERS
from benchmarks.timing import best_time


def slope_error(slopes, reference) -> float:
    """Of standardised slopes (K, p, L), as a share of the largest; infinite if the path is cut short.

    The first point of a ridge path only labels the null model, and a shift of all classes changes nothing.
    """
    if slopes.shape != reference.shape:
        return np.inf
    gap = (slopes - reference)[..., 1:]
    return float(np.abs(gap - gap.mean(axis=0) if len(gap) > 1 else gap).max() / np.abs(reference).max())


class PeerSweep:
    def __init__(self, peer: str, folder: Path) -> None:
        self.peer, self.folder = PEERS[peer], folder
        data, file = np.load(folder / "job.npz"), folder / "x.npz"
        self.x = sparse.csc_matrix(sparse.load_npz(file)) if file.exists() else data["x"]
        self.y, self.foldid, self.family = data["y"], data["foldid"], data["family"].item()
        self.lambdas = {alpha: data[f"lambdas {alpha}"] for alpha in data["alphas"].tolist()}
        self.optima = {alpha: data[f"slopes {alpha}"] for alpha in self.lambdas}
        self.allowed_error, self.limit, self.runs = (data[key].item() for key in ("error", "limit", "runs"))

    def measure(self) -> dict[str, float]:
        warm_up = [(alpha, lambdas[:2], self.peer.tolerances[0]) for alpha, lambdas in self.lambdas.items()]
        self.fit(self.x[:1000, :20], self.y[:1000], warm_up)
        grids, errors = zip(*map(self.calibrate, self.lambdas), strict=True)
        return {
            "seconds": best_time(lambda: self.sweep(grids), runs=self.runs),
            "error": float(np.max(errors)),
        }

    def calibrate(self, alpha: float) -> tuple[tuple, float]:
        """The alpha with its lambdas and tolerance, and the error that they leave."""
        for tolerance in self.peer.tolerances:
            grid = alpha, self.lambdas[alpha], tolerance
            # With five folds or more, this one fit is less than a third of the job.
            with self.stopped_after(self.limit / 3):
                [(_, slopes)], _, _ = self.fit(self.x, self.y, [grid])
            if (error := slope_error(slopes, self.optima[alpha])) <= self.allowed_error:
                break
        return grid, error

    def sweep(self, grids) -> None:
        with self.stopped_after(self.limit):
            self.fit(self.x, self.y, grids)
            for fold in np.unique(self.foldid):
                train = self.foldid != fold
                paths, mean, spread = self.fit(self.x[train], self.y[train], grids)
                held_out = self.x[~train]
                for intercepts, slopes in paths:
                    for intercept, beta in zip(intercepts, slopes / spread[:, None], strict=True):
                        held_out @ beta + (intercept - mean @ beta)

    def fit(self, x, y, grids):
        """The paths, and the columns' shifts and scales. A gaussian y is standardised too, as glmnet does."""
        x, mean, spread = _standardised(x)
        centre, scale = (y.mean(), y.std()) if self.family == "gaussian" else (0, 1)
        grids = [(alpha, lambdas / scale, tolerance) for alpha, lambdas, tolerance in grids]
        paths = self.peer.paths(self.family, x, (y - centre) / scale, grids)
        return [(centre + scale * intercepts, scale * slopes) for intercepts, slopes in paths], mean, spread

    @contextmanager
    def stopped_after(self, seconds: float):
        """End the process, even inside compiled code, and leave a traceback in the file "stopped"."""
        with (self.folder / "stopped").open("w") as file:
            faulthandler.dump_traceback_later(seconds, file=file, exit=True)
            yield
            faulthandler.cancel_dump_traceback_later()


def _standardised(x):
    """Column-major, which coordinate descent wants. Sparse columns are scaled but not centred."""
    mean = np.asarray(x.mean(axis=0)).ravel()
    if sparse.issparse(x):
        spread = np.sqrt(np.asarray(x.power(2).mean(axis=0)).ravel() - mean**2)
        spread[spread == 0] = 1
        return sparse.csc_matrix(x @ sparse.diags(1 / spread)).sorted_indices(), 0 * mean, spread
    x = np.subtract(x, mean, order="F")
    spread = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    x /= spread
    return x, mean, spread


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[2])
    (folder / "result.json").write_text(json.dumps(PeerSweep(sys.argv[1], folder).measure()))
