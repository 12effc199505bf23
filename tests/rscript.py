"""Plain R, for expected values. It is the R that the engine uses, but shares no code with the engine."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from glmnet_bridge.engines.r.runtime import chosen_runtime

_PREAMBLE = r"""
suppressMessages({library(glmnet); library(survival); library(splines)})
options(warn = -1); pdf(NULL)
emit <- function(name, value) {
  if (is(value, "Matrix") || is.data.frame(value)) value <- as.matrix(value)
  items <- if (is.character(value)) encodeString(value, quote = '"') else sprintf("%.17g", as.numeric(value))
  items <- sub("^NA$", "NaN", sub("^(-?)Inf$", "\\1Infinity", items))
  shape <- if (is.null(dim(value))) length(value) else dim(value)
  cat("[", encodeString(name, quote = '"'), ",[", toString(shape), "],[", toString(items), "]]\n",
      sep = "", file = "emitted", append = TRUE)
}
"""


def rscript(folder, *arguments):
    """Run Rscript in the folder, and return the finished process."""
    environment = chosen_runtime().environment()
    home = environment.get("R_HOME")
    command = [shutil.which("Rscript", path=Path(home, "bin") if home else None), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def run_r(code, folder=None, **data):
    """Run `code` with each frame or array under its name. Return each `emit(name, value)` as an array."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, reads = Path(folder or scratch), []
        for name, values in data.items():
            read = f"read.csv('{name}', check.names = FALSE)"
            if not isinstance(values, pd.DataFrame):
                values, read = pd.DataFrame(values, dtype=float), f"drop(unname(as.matrix({read})))"
            values.to_csv(folder / name, index=False, na_rep="NA")
            reads.append(f"{name} <- {read}")
        (folder / "run.R").write_text("\n".join([_PREAMBLE, *reads, code]), encoding="utf-8")
        (folder / "emitted").write_text("")
        done = rscript(folder, "run.R")
        assert done.returncode == 0, done.stderr
        emitted = map(json.loads, (folder / "emitted").read_text(encoding="utf-8").splitlines())
    return {name: np.reshape(items, shape, order="F") for name, shape, items in emitted}
