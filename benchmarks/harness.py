"""Timing and printing for the benchmarks. Import it first: it holds libraries to one thread."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"


def seconds(job, repeats=5, clock=time.process_time):
    """The least time of several runs. The first run's compilation never counts."""
    times = []
    for _ in range(repeats + 1):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def in_r(code, **frames):
    """Run R code with the frames as data frames, and return the JSON that it leaves in `result`.

    Text columns become factors. `seconds(expression)` is the least CPU time of three runs.
    """
    with tempfile.TemporaryDirectory() as folder:
        lines = [
            "seconds <- function(job, n = 3) { job <- substitute(job); frame <- parent.frame()",
            "  min(replicate(n, sum(system.time(eval(job, frame))[1:2]))) }",
        ]
        for name, frame in frames.items():
            frame.to_csv(path := Path(folder, f"{name}.csv"), index=False)
            lines.append(f'{name} <- read.csv("{path}", stringsAsFactors = TRUE, na.strings = "")')
        output = Path(folder, "result.json")
        lines += [code, f'jsonlite::write_json(result, "{output}", auto_unbox = TRUE, digits = NA)']
        Path(folder, "job.R").write_text("\n".join(lines))
        subprocess.run(["Rscript", Path(folder, "job.R")], check=True, stdout=subprocess.DEVNULL)
        return json.loads(output.read_text())


def print_table(header, rows):
    """As Markdown, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
