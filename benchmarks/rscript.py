"""Runs a peer that is written in R, with the `Rscript` on PATH."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import measure

# The first two arguments are a file of columns and their names.
_READ_TABLE = """
arguments <- commandArgs(TRUE)
names <- strsplit(arguments[2], ",")[[1]]
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- as.data.frame(matrix(values, ncol = length(names), dimnames = list(NULL, names)))
arguments <- arguments[-(1:2)]
"""


def is_installed(package: str) -> bool:
    """Say whether R and a package are there, and print a line if they are not."""
    probe = ["Rscript", "-e", f"library({package})"]
    is_present = (
        shutil.which("Rscript") is not None
        and subprocess.run(probe, capture_output=True, check=False).returncode == 0
    )
    if not is_present:
        measure.row(f"R's {package}", "not installed")
    return is_present


def run(script: str, table: pd.DataFrame, *arguments: str) -> list[float]:
    """Run a script that reads `table` and `arguments`, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        source, columns = Path(folder, "fit.R"), Path(folder, "columns")
        source.write_text(_READ_TABLE + script)
        table.to_numpy(np.float64).T.tofile(columns)
        command = ["Rscript", source, columns, ",".join(table.columns), *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return [float(word) for word in done.stdout.split()]
