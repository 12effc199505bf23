"""Plain R, run through Rscript, as the reference for everything that goes through the bridge."""

import shutil
import subprocess

import numpy as np

from glmnet_bridge.engines.r.runtime import chosen_runtime

# `put` and `get` exchange numbers in files; `fit_with` hides the two versions' ways to set thresh.
PRELUDE = """
suppressPackageStartupMessages({library(glmnet); library(survival)}); options(warn = -1); pdf(NULL)
put <- function(name, value) {
  writeBin(as.double(if (inherits(value, "Matrix")) as.matrix(value) else value), paste0(name, ".bin"))
}
get <- function(name) drop(unname(as.matrix(read.csv(paste0(name, ".csv"), header = FALSE))))
fit_with <- function(f, ..., thresh = 1e-7) {
  limits <- list(thresh = thresh)
  do.call(f, c(list(...), if (packageVersion("glmnet") >= "5.0") list(control = limits) else limits))
}
"""


def rscript(folder, *arguments):
    """Run the Rscript of the R that the engine uses."""
    environment = chosen_runtime().environment()
    command = [shutil.which("Rscript", path=environment["PATH"]), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def run_r(folder, code, **arrays):
    """Run `code`, which can `get` the arrays, and return what it `put`, flat in R's column order."""
    for name, values in arrays.items():
        np.savetxt(folder / f"{name}.csv", values, delimiter=",", fmt="%.17g")
    (folder / "script.R").write_text(PRELUDE + code, encoding="utf-8")
    done = rscript(folder, "script.R")
    assert done.returncode == 0, done.stderr
    return {file.stem: np.fromfile(file) for file in folder.glob("*.bin")}
