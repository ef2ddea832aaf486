"""Measure the figures of docs/accuracy.md and docs/speed.md again.

    python -m benchmarks --list
    python -m benchmarks DATA [JOB ...] [--quick] [--workers 2]

DATA is a folder of public data; the docstring of each script names the files that it reads. With
no JOB, all run. Each job's tables are printed, and saved in the output folder under its name.
"""

import argparse
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from statistics import geometric_mean

from benchmarks.jobs import JOBS, SUITES
from benchmarks.timing import print_table

ROOT = Path(__file__).parents[1]


def run(name, options):
    """Run a job's scripts, each in a new process. Return its output's file, and if it failed."""
    path, start, codes = options.output / f"{name}.md", time.perf_counter(), []
    with path.open("w") as output:
        print(f"## {name}\n", file=output, flush=True)
        for script in JOBS[name].scripts:
            command = [sys.executable, "-m", *script.arguments(options.data, options.quick)]
            codes.append(subprocess.run(command, stdout=output, cwd=ROOT).returncode)
        print(f"\n{name} took {time.perf_counter() - start:.0f} s.", file=output)
    return path, any(codes)


def print_overall_score(folder):
    """The headline figure, once the folder holds the output of all three suites."""
    text = "".join(path.read_text() for path in folder.glob("*.md") if path.stem in SUITES)
    scores = re.findall(r"Score: MASE ([\d.]+), WQL ([\d.]+)", text)
    if len(scores) == len(SUITES):
        mase, wql = (geometric_mean(map(float, column)) for column in zip(*scores))
        print(f"Over the three suites: MASE {mase:.3f}, WQL {wql:.3f}")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=lambda name: Path(name).resolve())
    parser.add_argument("jobs", nargs="*", help="all by default")
    parser.add_argument("--list", action="store_true", help="list the jobs, and run none")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that they run")
    parser.add_argument("--workers", type=int, default=1, help="more than one disturbs wall times")
    parser.add_argument("--output", type=Path, help="build/benchmarks by default")
    options = parser.parse_args()
    if options.list:
        return print_table(
            [
                {"job": name, "minutes": job.minutes, "measures": job.what}
                for name, job in JOBS.items()
            ]
        )
    if options.data is None or not options.data.is_dir():
        parser.error("give the folder of public data first, or --list")
    if unknown := [name for name in options.jobs if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]!r}; the jobs are {', '.join(JOBS)}")

    names, failed = list(dict.fromkeys(options.jobs or JOBS)), []
    options.output = options.output or ROOT / "build/benchmarks" / (
        "quick" if options.quick else ""
    )
    options.output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.workers) as pool:
        runs = [pool.submit(run, name, options) for name in names]
        try:
            for finished in as_completed(runs):
                path, has_failed = finished.result()
                print(path.read_text(), flush=True)
                if has_failed:
                    failed.append(path.stem)
        finally:
            pool.shutdown(cancel_futures=True)  # So that an interrupt starts no further job.
    if set(names) & set(SUITES):
        print_overall_score(options.output)
    if failed:
        sys.exit(f"These jobs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
