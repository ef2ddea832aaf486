"""How a fitted model is doing, and how surprising new values are, from its one-step forecasts."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtr

from skts.arrays import NEVER, distinct, extent, marked
from skts.base.director import Director
from skts.base.fitting import has_no_rows
from skts.base.results import Levels, id_order
from skts.clock import Placement, Rows
from skts.hints import TableLike
from skts.history import Batch, History, Record, owners, steps_of
from skts.history.record import Request
from skts.history.table import OnMissing

_SCORES = np.linspace(-3.25, 3.25, 27)
"""The normal scores of the quantiles that p-values are read from."""
_SUSPECT, _INCIDENT = 1e-3, 1e-5
"""A run of p-values below the first is hidden from later forecasts if their product is below the
second. The model must see the rest, to learn how heavy its tails are."""
_LONGEST_INCIDENT = 24
_RECENT = 28
_SIGNIFICANT = 3.5
"""In standard errors. It is strict, since a model is checked every night."""


class Monitor(Director):
    """Answers ``health`` and ``score_anomalies``."""

    def anomalies(self, X: TableLike, y: TableLike) -> pd.DataFrame:
        record, clock = self.record, self.record.history.clock
        series, steps, table = *np.zeros((2, 0), np.intp), np.zeros((0, 3))
        if not (has_no_rows(X, y) or (isinstance(X, Rows) and not X.size)):
            joined, batch = self.read_update(X, y)
            clock = joined.history.clock.with_keys(batch.rows, batch.placed)
            if record.history.zero_filled:
                batch = _with_absent_rows(joined.history, batch)
            series, steps = batch.placed[:2]
            table = np.column_stack([np.asarray(batch.y), np.full((len(steps), 2), np.nan)])
            if (known := series < len(record.first)).any():
                table[known, 1:] = self._surprises(record, batch.only(known))
        return pd.DataFrame(table, clock.index_of(series, steps), ["y", "forecast", "p_value"])

    def _surprises(self, record: Record, batch: Batch) -> np.ndarray:
        """The forecast and the p-value of each row, which no earlier, ended incident bends."""
        series, values = batch.placed.series, np.asarray(batch.y)
        forecasts, p_values = np.empty((2, len(series)))

        def score(hidden: np.ndarray, changed: np.ndarray) -> None:
            if not (rows := np.isin(series, series[changed])).any():
                return
            shown = batch._replace(y=np.where(hidden, np.nan, values))
            results, scores = self._quantiles(record.with_rows(shown), batch.only(rows))
            above = _chance_above(results[:, 1:], values[rows, None], scores)
            below = _chance_above(-results[:, :0:-1], -values[rows, None], scores)
            forecasts[rows], p_values[rows] = (
                results[:, 0],
                (2 * np.minimum(above, below)).clip(max=1),
            )

        hidden = np.zeros(len(series), bool)
        score(hidden, ~hidden)
        is_followed = (
            batch.placed.steps < extent(*batch.placed[:2], len(record.first))[1][series] - 1
        )
        for _ in range(_LONGEST_INCIDENT):  # Each pass hides the next value of each incident.
            hidden, before = (p_values < _SUSPECT) & is_followed, hidden
            score(hidden, hidden != before)
        ended = _incidents(hidden, values - forecasts, p_values, batch.placed)
        score(ended, ended != hidden)
        return np.column_stack([forecasts, p_values])

    def _quantiles(self, record: Record, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The results for these rows, as far into the tails as the model goes; and their scores."""
        asked = record, *batch.placed[:2]
        for scores in _SCORES, _SCORES[4:-4]:
            with suppress(ValueError):  # A conformal model may have too few errors.
                return self._one_step(*asked, ndtr(scores), batch.table is not None), scores
        return self._one_step(*asked, ndtr(_SCORES[8:-8]), batch.table is not None), _SCORES[8:-8]

    def _one_step(
        self, record: Record, series: np.ndarray, steps: np.ndarray, levels: Levels, has_X: bool
    ) -> np.ndarray:
        low, stride = steps.min(), np.ptp(steps) + 1
        codes, position = distinct(series * stride + steps - low)
        on_missing: OnMissing = "ignore" if has_X else "not_passed"
        request = Request(codes // stride, codes % stride + low, 1, None, on_missing)
        return self.run_rolling(record, request, levels)[position, 0]

    def health(self) -> pd.DataFrame:
        record = self.record
        data, ids = record.data(), record.history.clock.ids
        series, steps = data.series.repeat(data.lengths), steps_of(data)
        # A series that joined after the fit counts from its start.
        ends = np.append(record.observed_end if record.fitted_end is None else record.fitted_end, 0)
        rows = np.flatnonzero((steps >= ends.take(series, mode="clip")) & ~np.isnan(data.y))
        results, y = np.full((len(rows), 3), np.nan), pd.Series(data.y, series)
        for levels in [np.array([0.1, 0.9])] * self.has_intervals + [None] if len(rows) else []:
            with suppress(*[ValueError] * (levels is not None)):  # Too few values for intervals.
                found = self._one_step(record, series[rows], steps[rows], levels, True)
                results[:, : found.shape[1]] = found
                break
        (forecast, lower, upper), actual = results.T, y.iloc[rows]
        table = pd.DataFrame({"size": actual.abs(), "error": forecast - actual})
        table["inside"] = np.where(np.isnan(lower), np.nan, actual.between(lower, upper))
        for name, lag in ("last", 1), ("seasonal", data.layout.season_length()):
            earlier = y.groupby(level=0).ffill().groupby(level=0).shift(lag)
            table[name] = (y - earlier).abs().to_numpy()[rows]
        table = table[~np.isnan(forecast)]
        result = _judged(table)
        result["refit"] |= _judged(table.groupby(level=0).tail(_RECENT))["refit"]
        known = (record.first < NEVER).nonzero()[0]
        known = known[id_order(ids, known)]
        result = result.reindex(known).fillna({"n": 0}).astype({"n": int})
        return result.assign(refit=result["refit"].eq(True)).set_axis(
            [record.history.target] if ids is None else ids[known]
        )


def _with_absent_rows(history: History, batch: Batch) -> Batch:
    """These rows of a table of sales, and then the zeros that an update would add to them."""
    clock, (series, steps) = history.clock, batch.placed[:2]
    begin = np.where(clock.starts < clock.ends, clock.ends, NEVER)
    stop = np.full(len(begin), max(steps.max() + 1, clock.end))
    data, is_later = history.updated(batch).read(begin, stop), steps >= begin[series]
    absent = np.flatnonzero(~marked(data.rows_at(series[is_later], steps[is_later]), len(data)))
    series = np.append(series, data.series[owners(data, absent)])
    placed = Placement(series, np.append(steps, steps_of(data)[absent]))
    table = None if batch.table is None else np.vstack([batch.table, data.X[absent]])
    return Batch(Rows(len(series)), placed, np.append(np.asarray(batch.y), data.y[absent]), table)


def _incidents(
    hidden: np.ndarray, errors: np.ndarray, p_values: np.ndarray, placed: Placement
) -> np.ndarray:
    """The ``hidden`` rows whose run is unlikely enough, and ends with a value near its forecast.

    Any other run may be a lasting shift, which the model must see as it would in updates.
    """
    order = np.lexsort((placed.steps, placed.series))
    order = order[~np.isnan(errors[order])]
    series, sizes, rows = placed.series[order], np.abs(errors[order]), hidden[order].nonzero()[0]
    shown = np.append(np.flatnonzero(~hidden[order]), len(order) - 1)
    after = shown[shown.searchsorted(rows)]
    is_back = (series[after] == series[rows]) & (2 * sizes[after] < sizes[after - 1])
    chance = np.ones(len(order))
    np.multiply.at(chance, after, p_values[order[rows]])
    is_incident = is_back & ~hidden[order[after]] & (chance[after] < _INCIDENT)
    return marked(order[rows[is_incident]], len(hidden))


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    """Each series' health. A fault must be both large and significant."""
    errors, by_series = table["error"], table.assign(miss=table["error"].abs()).groupby(level=0)
    mean, n = by_series.mean(), by_series["error"].count()
    naive, spread = (
        mean[["last", "seasonal"]].min(axis=1),
        np.hypot(by_series["error"].std(), mean["error"]),
    )
    margin = np.maximum(_SIGNIFICANT / np.sqrt(n), 0.25)
    # The middle of three errors in a row is large after a break, but not after an outlier.
    middle = np.median([errors.groupby(level=0).shift(lag) for lag in range(3)], axis=0)
    largest = pd.Series(np.abs(middle), table.index).groupby(level=0).max()
    faults = (
        mean["error"].abs() > spread * margin,
        mean["inside"] < 0.8 - 0.4 * margin,
        mean["miss"] > naive * (1 + margin),
        largest > _SIGNIFICANT * by_series["miss"].quantile(0.8),
    )
    size, naive = mean["size"].replace(0, np.nan), naive.replace(0, np.nan)
    columns = n, mean["error"] / size, mean["inside"], mean["miss"] / naive
    names = "n", "bias", "coverage", "relative_error"
    return pd.DataFrame(dict(zip(names, columns))).assign(refit=np.any(faults, axis=0))


def _chance_above(quantiles: np.ndarray, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The chance of ``y``, a column, or more. Beyond the last quantile it falls exponentially."""
    quantiles = np.where(np.isclose(quantiles, y, 1e-9, 0), y, quantiles)
    n_below = (quantiles < y).sum(axis=1)
    at, rows, y = (n_below - 1).clip(0, len(scores) - 2), np.arange(len(y)), y[:, 0]
    low, high, last = quantiles[rows, at], quantiles[rows, at + 1], quantiles[:, -1]
    unit = np.maximum(last - quantiles[:, -5], (last - quantiles[:, len(scores) // 2]) / scores[-1])
    with np.errstate(all="ignore"):
        share = np.where(y == high, 0, (y - low) / (high - low))  # A count may equal a quantile.
        within = ndtr(-(scores[at] + share * (scores[1] - scores[0])))
        beyond = ndtr(-scores[-1]) * np.exp(-scores[-1] * (y - last) / unit)
    chance = np.select([n_below == 0, n_below == len(scores)], [1.0, beyond], within)
    return np.where(np.isnan(y + last), np.nan, chance)
