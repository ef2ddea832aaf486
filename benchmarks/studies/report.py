"""Print a leaderboard."""

from benchmarks.timing import print_table


def print_board(title, board, metrics):
    """The metrics and p-values as a Markdown table, with MAPE in percent; then any failures."""
    print(f"## {title}\n")
    shown = board.assign(mape=100 * board["mape"])[[*metrics, "p_value"]].astype(object)
    print_table(shown.where(shown.notna(), "").reset_index().to_dict("records"))
    for name, error in board.loc[board["status"] == "failed", "error"].items():
        print(f"{name} failed. {error}\n")
