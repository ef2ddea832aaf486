"""Reconciliation of the 555 Australian tourism series, against hierarchicalforecast.

python -m benchmarks.hierarchy tourism_regions.parquet
"""

import argparse

import numpy as np
import pandas as pd
from hierarchicalforecast.methods import BottomUp, MinTrace

from benchmarks.timing import print_table, race
from skts import ETSForecaster, HierarchicalForecaster, PerSeriesForecaster
from skts.compose.hierarchy.covariance import ErrorSummary
from skts.compose.hierarchy.reconciliation import METHODS, Reconciler
from skts.compose.hierarchy.structure import Structure, read_levels

KEYS, HORIZON = ["state", "zone", "region", "purpose"], 12
LEVELS = [KEYS[:depth] + crossed for crossed in ([], ["purpose"]) for depth in range(4)]
PEERS = {
    "bottom_up": BottomUp(),
    "ols": MinTrace("ols"),
    "wls": MinTrace("wls_var"),
    "mint": MinTrace("mint_shrink"),
}


def with_totals(frame):
    """One row for each series of every level, and one column for each time."""
    parts = [frame.assign(**{key: "all" for key in KEYS if key not in kept}) for kept in LEVELS]
    return pd.concat(parts).groupby([*KEYS, "time"])["y"].sum().unstack()


def against_the_peer(table):
    """Both start from the same base forecasts and fitted values, and allow negative results."""
    structure = Structure.of(read_levels(LEVELS, KEYS), table.index)
    order = np.argsort(structure.is_bottom, kind="stable")  # The peer wants the totals first.
    y = table.stack()
    base = PerSeriesForecaster(ETSForecaster(), KEYS).fit(None, y)
    ahead = base.forecast(HORIZON).to_numpy().reshape(len(table), -1)
    fitted = base.predict(y.index).reshape(table.shape)[:, 1:]
    actual, floor = table.to_numpy()[:, 1:], np.full((len(table), 1), -np.inf)
    given = {
        "S": structure.summing_matrix().toarray()[order],
        "y_hat": ahead[order],
        "y_insample": actual[order],
        "y_hat_insample": fitted[order],
    }
    rows = []
    for method, peer in PEERS.items():
        weighs = method in ("wls", "mint")

        def ours(method=method, weighs=weighs):
            errors = ErrorSummary.of(actual - fitted if weighs else actual[:, :0], method)
            used = structure.is_bottom | (method != "bottom_up")
            return Reconciler(method, structure, errors, used)(ahead, floor)

        def theirs(peer=peer, weighs=weighs):
            return peer.fit_predict(**{key: given[key] for key in list(given)[: 2 + 2 * weighs]})

        times = race({"skts ms": ours, "peer ms": theirs})
        gap = np.abs(ours()[order] - theirs()["mean"]).max()
        ratio = times["peer ms"] / times["skts ms"]
        rows.append({"method": method, "largest difference": gap, **times, "speed": ratio})
    print_table(rows)


def accuracy(frame, table):
    """The mean RMSE of each level's series in the last year."""
    train, rows = frame[frame["time"] < table.columns[-HORIZON]], []
    summed = table.index.to_frame(index=False) == "all"
    names = summed.apply(lambda row: "/".join(row.index[~row]) or "total", axis=1).to_numpy()
    for method in METHODS:
        model = HierarchicalForecaster(ETSForecaster(), LEVELS, series_id=KEYS, method=method)
        ahead = model.fit(train, train["y"]).forecast(HORIZON).unstack().loc[table.index]
        errors = ((ahead - table.iloc[:, -HORIZON:]) ** 2).mean(axis=1) ** 0.5
        rows.append({"method": method, **errors.groupby(names).mean().sort_values(ascending=False)})
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--only", choices=["speed", "accuracy"])
    options = parser.parse_args()
    data = pd.read_parquet(options.path)
    every = with_totals(data)
    if options.only != "accuracy":
        against_the_peer(every.iloc[:, :-HORIZON])
    if options.only != "speed":
        accuracy(data, every)
