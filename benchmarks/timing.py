"""Time rivals in one run, and print the result as a Markdown table."""

import time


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


def print_table(rows):
    """Print dicts with the same keys; floats get three significant digits, or more if large."""

    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
