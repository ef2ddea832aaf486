"""The calendar effects that the series of a sparse panel share.

One slow-selling item is too noisy to show its weekly pattern, so its own estimate shrinks to
nothing. That costs the item little, but the errors all lean one way and spoil every total. So
the pattern is estimated from the means of groups of series, as a multiplicative index:

    log(index) = design @ coefficients[group] + log(levels[group, step])

The design holds the calendar and the covariates that all series share. The model learns from
``y / index``, and its forecasts are multiplied by the index.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from skts.clock.grids import WEEK
from skts.forecasters.boosted.calendar import calendar, calendar_fields
from skts.forecasters.boosted.levels import shared_levels
from skts.history import Panel, steps_of
from skts.history.sparse import is_sparse

_MIN_SERIES, _SERIES_PER_GROUP, _MAX_GROUPS, _MAX_FLAGS = 20, 50, 200, 40
_PRIOR = 0.2
"""The prior standard deviation of a coefficient."""
_PRIOR_SERIES = 10
"""The series that the whole panel counts as, in the level of a group."""
_LARGEST_INDEX = 4.0
_OWN_WAY = 2.5
"""The series' mean squared t statistic for a covariate's effect. Chance gives up to 1.5."""
_ROUNDS = 5


class Pooling(NamedTuple):
    """The fitted index."""

    fields: list[str]
    """Those of the calendar."""
    columns: list[tuple[int, float, float]]
    """The position and the range of each shared covariate; for a 0/1 flag, its code twice."""
    attributes: list[tuple[Any, pd.Index]]
    """Each key's name or static column's position, with its levels. Crossed, they form groups."""
    groups: pd.Index
    """The ``_group_codes`` that training had."""
    centre: np.ndarray
    coefficients: np.ndarray
    """A row for each group, and a last one for all series, which serves any other."""
    levels: np.ndarray
    """With the same rows, and a column for each step from ``start`` on. The last one lasts."""
    start: int

    def factors(self, data: Panel) -> np.ndarray:
        """The index of each row."""
        steps, first = steps_of(data), data.starts.min()
        covered = np.arange(first, steps.max() + 1)
        waves = calendar(data.layout, covered, self.fields)[1]
        groups = self.groups.get_indexer(_group_codes(data, self.attributes)).repeat(data.lengths)
        by_wave, by_column = np.hsplit(self.coefficients, [waves.shape[1]])
        logs = by_wave @ waves.T - (self.coefficients @ self.centre)[:, None]
        logs += np.log(self.levels.take(covered - self.start, axis=1, mode="clip"))
        logs = logs[groups, steps - first]
        for slopes, (at, low, high) in zip(by_column.T, self.columns):
            logs += slopes[groups] * _regressor(data.X[:, at], low, high)
        return _index(logs)

    def explained(self, adjusted: Panel) -> list[int]:
        """The covariates that form the groups, and those that no series follows in its own way."""
        some = adjusted.only(np.arange(len(adjusted.series)) % (len(adjusted) // 500_000 + 1) == 0)
        firsts, moves = some.bounds[:-1], np.nan_to_num(np.diff(some.y, prepend=np.nan))
        moves[firsts] = 0
        columns = {at for at, _, _ in self.columns}
        for at, low, high in self.columns:
            products = moves * np.diff(1.0 * _regressor(some.X[:, at], low, high), prepend=0)
            links, noise = (np.add.reduceat(x, firsts) for x in (products, products**2))
            if np.mean(links**2 / (noise + 1e-300)) > _OWN_WAY:
                columns.discard(at)
        return [*columns, *(at for at, _ in self.attributes if not isinstance(at, tuple))]


def fit_pooling(data: Panel, categorical: list[int], n_known: int) -> Pooling | None:
    """None unless there are many sparse series with weekdays.

    The first ``n_known`` covariates are known in advance.
    """
    fields = [name for name in calendar_fields(data) if name in ("hour", "weekday", "day")]
    if len(data.series) < _MIN_SERIES or "weekday" not in fields or not is_sparse(data):
        return None
    assert data.layout.times is not None
    steps = steps_of(data) - data.starts.min()
    n_steps, static, columns = int(steps.max()) + 1, [], []
    by_step = np.zeros((n_steps, n_known))
    for at, values in enumerate(data.X.T[:n_known]):
        by_step[steps, at] = values
        if (values == values[data.bounds[:-1]].repeat(data.lengths)).all():
            static += [at] if at in categorical else []
        elif (values == by_step[steps, at]).all():
            columns += _shared_columns(at, by_step[:, at], at in categorical)
    waves = calendar(data.layout, data.starts.min() + np.arange(n_steps), fields)[1]
    columns = columns[:_MAX_FLAGS]
    design = np.column_stack([waves, *(_regressor(by_step[:, at], *ends) for at, *ends in columns)])
    centre = design.mean(axis=0, dtype=float)

    attributes = _choose_attributes(data, static)
    group, groups = pd.factorize(pd.Index(_group_codes(data, attributes)))
    cells, size = (group * n_steps).repeat(data.lengths) + steps, len(groups) * n_steps
    # Sales are set against the usual ones of the series that are present, since those come and go.
    counted = ~np.isnan(data.y)
    counted[data.bounds[:-1]] = False  # A table of sales begins with a sale.
    sold = np.fmax(data.y, 0) * counted
    totals, n_values = (np.add.reduceat(x, data.bounds[:-1], dtype=float) for x in (sold, counted))
    if not totals.any():
        return None
    means = totals / n_values.clip(1)
    sums, usual = (
        np.bincount(cells, weights, size).reshape(-1, n_steps)
        for weights in (sold, means.repeat(data.lengths) * counted)
    )
    week, design = max(round(WEEK / data.layout.times.seconds), 1), design - centre

    def sample(
        sums: np.ndarray, usual: np.ndarray, slopes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        level, share = (
            uniform_filter1d(x, 4 * week + 1, mode="constant")
            for x in (sums, usual * _index(design @ slopes))
        )
        # Where sales are very few, a ratio to their level is mostly chance.
        seen = (usual > 0) & (level * 4 * week > 10)
        return design[seen], sums[seen] / usual[seen] / (level[seen] / share[seen])

    variances, pooled = np.full(len(centre), _PRIOR**2), 0 * centre
    for _ in range(3):  # The level and the pattern, each in the light of the other.
        overall = sample(sums.sum(axis=0), usual.sum(axis=0), pooled)
        pooled = _log_linear(*overall, 0 * centre, variances)[0]
    each = np.tile(pooled, (len(groups), 1))
    for _ in range(_ROUNDS if len(groups) > 1 else 0):  # EM, for how far the groups differ.
        fits = [_log_linear(*sample(*own), pooled, variances) for own in zip(sums, usual, each)]
        each, posterior = map(np.array, zip(*fits))
        variances = ((each - pooled) ** 2 + posterior).mean(axis=0)
    logs = each @ design.T
    levels = shared_levels(sums, usual * _index(logs), _PRIOR_SERIES * means.mean(), week)
    coefficients, start = np.vstack([each, pooled]), int(data.starts.min())
    return Pooling(fields, columns, attributes, groups, centre, coefficients, levels, start)


def _index(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs).clip(1 / _LARGEST_INDEX, _LARGEST_INDEX)


def _shared_columns(at: int, values: np.ndarray, is_categorical: bool) -> list[Any]:
    """A number's range, or a flag for each level of a category but its commonest."""
    if not is_categorical:
        return [(at, float(values.min()), float(values.max()))]
    codes, counts = np.unique(values, return_counts=True)
    return [(at, code, code) for code in codes[np.argsort(-counts, kind="stable")[1:]].tolist()]


def _regressor(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """From 0 to 1."""
    return values == low if low == high else (values.clip(low, high) - low) / (high - low)


def _attribute(data: Panel, source: Any) -> Any:
    """Each series' value of a static column, or of the key that a tuple names."""
    if isinstance(source, tuple):
        return data.ids.take(data.series).get_level_values(data.ids.names.index(source[0]))
    return data.X[data.bounds[:-1], source]


def _choose_attributes(data: Panel, static: list[int]) -> list[tuple[Any, pd.Index]]:
    """Cross the keys and the static categories, coarsest first, while the groups stay large."""
    sources = [*((name,) for name in data.ids.names), *static]
    candidates = [(source, pd.Index(_attribute(data, source)).unique()) for source in sources]
    most, n_groups = min(len(data.series) // _SERIES_PER_GROUP, _MAX_GROUPS), 1
    chosen: list[tuple[Any, pd.Index]] = []
    for candidate in sorted(candidates, key=lambda each: len(each[1])):
        if n_groups < (count := len(np.unique(_group_codes(data, [*chosen, candidate])))) <= most:
            chosen, n_groups = [*chosen, candidate], count
    return chosen


def _group_codes(data: Panel, attributes: list[tuple[Any, pd.Index]]) -> np.ndarray:
    """One number for each series' combination of levels."""
    codes = np.zeros(len(data.series))
    for source, levels in attributes:
        codes = codes * (len(levels) + 1) + levels.get_indexer(_attribute(data, source)) + 1
    return codes


def _log_linear(
    X: np.ndarray, ratios: np.ndarray, prior: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and variances of ``b`` in ``ratios = exp(X @ b)``, under a normal prior.

    Gauss-Newton steps, with Huber's weights on odd days.
    """
    slopes, covariance = prior, np.diag(variances)
    for _ in range(_ROUNDS if len(ratios) else 0):
        fitted = _index(X @ slopes)
        errors = ratios / fitted - 1
        noise = 1.25 * np.abs(errors).mean() + 0.01
        weighted = X.T / np.maximum(np.abs(errors) / noise, 1) / noise**2
        target = np.log(fitted) + errors.clip(max=_LARGEST_INDEX)
        covariance = np.linalg.inv(weighted @ X + np.diag(1 / variances))
        slopes = covariance @ (weighted @ target + prior / variances)
    return slopes, covariance.diagonal()
