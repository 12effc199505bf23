"""Plain R, for expected values. It is the R that the engine uses, but shares no code with the engine."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from glmnet_bridge.engines.r.runtime import chosen_runtime

_PREAMBLE = r"""
suppressMessages({library(glmnet); library(survival); library(splines)})
options(warn = -1)
emit <- function(name, value) {
  if (is(value, "Matrix") || is.data.frame(value)) value <- as.matrix(value)
  items <- if (is.character(value)) encodeString(value, quote = '"') else sprintf("%.17g", as.numeric(value))
  items <- sub("^NA$", "NaN", sub("^(-?)Inf$", "\\1Infinity", items))
  shape <- if (is.null(dim(value))) length(value) else dim(value)
  cat("[", encodeString(name, quote = '"'), ",[", toString(shape), "],[", toString(items), "]]\n", sep = "")
}
"""


def run_r(code, **frames):
    """Run `code` with each frame read in under its name. Return each `emit(name, value)` as an array."""
    environment = chosen_runtime().environment()
    home = environment.get("R_HOME")
    program = shutil.which("Rscript", path=str(Path(home, "bin")) if home else None)
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder, name), index=False, na_rep="NA")
        reads = [f"{name} <- read.csv('{name}', check.names = FALSE)" for name in frames]
        Path(folder, "run.R").write_text("\n".join([_PREAMBLE, *reads, code]), encoding="utf-8")
        done = subprocess.run([program, "run.R"], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    emitted = map(json.loads, done.stdout.splitlines())
    return {name: np.reshape(items, shape, order="F") for name, shape, items in emitted}
