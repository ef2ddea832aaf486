"""Measure time and memory, and print the result as a Markdown table."""

import resource
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def race(rivals, seconds=1.0, least=3, clock=time.process_time):
    """The best time in ms of each callable in ``rivals``, warmed up and run in turns."""
    best = dict.fromkeys(rivals, float("inf"))
    for run in rivals.values():
        run()
    for _ in range(least):
        for name, run in rivals.items():
            deadline = time.perf_counter() + seconds / least / len(rivals)
            while True:
                start = clock()
                run()
                best[name] = min(best[name], 1000 * (clock() - start))
                if time.perf_counter() > deadline:
                    break
    return best


def traced_megabytes(run):
    """The peak of the memory that ``run`` allocates, and its result."""
    tracemalloc.start()
    result = run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, result


def peak_gigabytes():
    """The most memory that this process has held, with Python and the data."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.


def in_new_process(function, *arguments):
    """The function's result, from a process that has imported and allocated nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_table(rows):
    """Print dicts with the same keys; floats get three significant digits, or more if large."""

    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
