"""Draw the pictures of the accuracy and speed pages, from the tables on those pages."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
AHEAD, BEHIND = "#0072b2", "#d55e00"


def first_table(page, column):
    """The numbers of the first table that has this column, by the table's first column."""
    lines = (DOCS / page).read_text().splitlines()
    lines = lines[next(i for i, line in enumerate(lines) if f"| {column} |" in line) :]
    header, _, *rows = (
        [cell.strip() for cell in x.split("|")[1:-1]] for x in lines[: lines.index("")]
    )
    table = pd.DataFrame(rows, columns=header).set_index(header[0])
    return (
        table[column].str.strip("*").astype(float).rename(lambda x: x.replace("`", "").strip("*"))
    )


def bars(ratios, is_ahead, title, ticks, name):
    figure = Figure(figsize=(8, 0.8 + 0.28 * len(ratios)), layout="constrained")
    axes, colours = figure.subplots(), [AHEAD if ahead else BEHIND for ahead in is_ahead]
    drawn = axes.barh(ratios.index, ratios - 1, left=1, color=colours)
    axes.bar_label(drawn, [f"{ratio:.3g}" for ratio in ratios], padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlim=(ticks[0], ticks[-1]), title=title)
    axes.set_xticks(ticks, map("{:g}".format, ticks))
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / name, dpi=100)


if __name__ == "__main__":
    errors = first_table("accuracy.md", "MASE ratio").drop("all")
    title = "AutoForecaster's error over a pretrained transformer's"
    bars(errors, errors <= 1, title, [0.65, 0.7, 0.8, 0.9, 1, 1.1], "accuracy.png")
    speeds = first_table("speed.md", "times faster")
    bars(
        speeds,
        speeds >= 1,
        "Times faster than the peer",
        [0.5, 1, 2, 5, 10, 20, 50, 100, 400],
        "speed.png",
    )
