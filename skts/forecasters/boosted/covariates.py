"""How covariates become features: chosen, put on a common scale, and looked up by row."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skts.arrays import ranges
from skts.base.adjustment import Adjustment, Predict, Removal
from skts.history import Data, Panel
from skts.pipeline.encoding import Encoder

MAX_DRIVERS, MAX_KNOWN, MAX_PAST, MAX_FLAGS = 6, 40, 10, 40
LONGEST_LAG = 48
_SAMPLE_CELLS = 2_000_000


@dataclass
class Encoded(Adjustment[np.ndarray]):
    """Gives the model the transformed covariates, and then the past ones.

    The state is the last covariates, for a transformer that reads earlier rows.
    """

    name = "level"
    encoder: Encoder

    def fit(self, data: Data) -> Removal:
        return self._removal(None, data, self.encoder.fit_transform(data))

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        return self._removal(state, data, self.encoder.transform(data, state))

    def _removal(self, state: np.ndarray | None, data: Data, known: np.ndarray) -> Removal:
        own, past = self.encoder.layout(data.layout), data.layout.keeping(list(data.layout.past))
        layout = replace(
            own, names=own.names + past.names, categories=own.categories | past.categories
        )
        if past.names:
            known = np.hstack([known, data.X[:, [data.layout.names.index(x) for x in past.names]]])
        return Removal(replace(data, X=known, layout=layout), state=self.encoder.tails(data, state))


class CovariateFeatures(NamedTuple):
    """The columns of ``X`` that the model reads, most useful first."""

    known: np.ndarray
    drivers: np.ndarray
    """The columns whose effect is also estimated in each window."""
    past: np.ndarray
    lags: np.ndarray
    """The steps by which each column leads ``y``; 0 for the known ones."""
    persistence: np.ndarray
    """Each column's correlation with its value a step before."""
    centre: np.ndarray
    scale: np.ndarray
    effects: dict[int, np.ndarray]
    """For each categorical column, the number that stands for each level."""
    flags: np.ndarray
    """The column and the code of the commonest levels."""


def choose_covariates(
    data: Panel, categorical: list[int], past: list[int], unused: list[int]
) -> CovariateFeatures:
    """Rank the columns by how closely their changes follow those of ``y``."""
    X, y, series = _sample(data)
    X[:, unused] = 0
    effects = {column: _effects(X[:, column], y) for column in categorical}
    flags = _common_levels(X, [column for column in categorical if column not in past])
    X = _with_effects(X, np.arange(X.shape[1]), effects)
    centre, size = X.mean(axis=0), np.abs(X).max(axis=0) + 1e-300
    scale = (X / size).std(axis=0) * size
    varies = scale > 1e-12 * np.abs(centre)
    scale[~varies] = 1
    same_series = series[1:] == series[:-1]
    dX = np.diff((X - centre) / scale, axis=0) * same_series[:, None]
    dy = np.nan_to_num(np.diff(y)) * same_series
    sizes = np.sqrt((dX**2).sum(axis=0)) + 1e-300

    is_past = np.isin(np.arange(X.shape[1]), past)
    strength, lags = np.abs(dy @ dX) / sizes, np.zeros(X.shape[1], int)
    if past:
        leads = range(1, LONGEST_LAG + 1)
        links = np.abs([dy[lag:] @ dX[:-lag, is_past] for lag in leads]) / sizes[is_past]
        strength[is_past], lags[is_past] = links.max(axis=0), links.argmax(axis=0) + 1
    ranked = np.argsort(-strength, kind="stable")
    ranked = ranked[varies[ranked]]
    known, lagged = ranked[~is_past[ranked]], ranked[is_past[ranked]][:MAX_PAST]
    n_drivers = min(MAX_DRIVERS, 1 + int(data.lengths.max()) // 20)
    # The best of many lags looks good by chance, so a past column has to pass a test.
    drives = dX.any(axis=0) & (~is_past | (strength > 4.5 * np.sqrt(dy @ dy / len(y))))
    drivers = ranked[drives[ranked]][:n_drivers]
    persistence = (1 - sizes**2 / (2 * len(X))).clip(0, 1)
    return CovariateFeatures(
        known[:MAX_KNOWN], drivers, lagged, lags, persistence, centre, scale, effects, flags
    )


def standardised(
    covariates: CovariateFeatures, values: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """A copy of some columns of ``X``, changed in place to numbers of mean 0 and spread 1."""
    values = _with_effects(values, columns, covariates.effects)
    values -= covariates.centre[columns]
    values /= covariates.scale[columns]
    return values


def driver_history(covariates: CovariateFeatures, data: Panel) -> np.ndarray:
    """The drivers of each row; a past one is read as many steps earlier as it leads."""
    columns, lags = covariates.drivers, covariates.lags[covariates.drivers]
    values = standardised(covariates, data.X.take(columns, axis=1), columns)
    for at in np.flatnonzero(lags):
        rows = np.arange(len(data)) - lags[at]
        values[:, at] = values[np.maximum(rows, data.bounds[:-1].repeat(data.lengths)), at]
    return values


def driver_future(
    covariates: CovariateFeatures,
    X: np.ndarray,
    firsts: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """The drivers of targets. A past one that is not yet known fades from its last value."""
    columns, lags = covariates.drivers, covariates.lags[covariates.drivers]
    unknown = np.maximum(steps[:, None] - lags + 1, 0) * (lags > 0)
    rows = np.maximum((origins + steps)[:, None] - lags - unknown, firsts[:, None])
    return (
        standardised(covariates, X[rows, columns], columns)
        * covariates.persistence[columns] ** unknown
    )


def level_flags(covariates: CovariateFeatures, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether each row has each of the commonest levels."""
    columns, codes = covariates.flags
    return X[rows[:, None], columns] == codes


def past_terms(
    covariates: CovariateFeatures,
    X: np.ndarray,
    firsts: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """The past covariates' last values, and those that lead the target, less their recent mean."""
    columns, lags = covariates.past, covariates.lags[covariates.past]

    def before(steps_back: np.ndarray | int) -> np.ndarray:
        rows = np.maximum(origins[:, None] - steps_back, firsts[:, None])
        return standardised(covariates, X[rows, columns], columns)

    leading, last = before(np.maximum(lags - steps[:, None], 1)), before(1)
    usual = np.mean([before(steps_back) for steps_back in range(1, LONGEST_LAG, 4)], axis=0)
    others = [usual, before(2), before(lags + 1)]
    return np.hstack([last, leading - usual, *(last - other for other in others)])


def _sample(data: Panel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last rows of some series: ``X``, ``y`` standardised in each series, and its number."""
    n_rows = max(_SAMPLE_CELLS // max(data.X.shape[1], 10), 2000)
    lengths = np.minimum(data.lengths, n_rows)
    chosen = slice(None, None, -(-int(lengths.sum()) // n_rows))
    lengths = lengths[chosen]
    rows = ranges(data.bounds[1:][chosen] - lengths, lengths)
    y, series = data.y[rows], np.repeat(np.arange(len(lengths)), lengths)
    counts = np.maximum(np.bincount(series, ~np.isnan(y)), 1)
    y = y - (np.bincount(series, np.nan_to_num(y)) / counts)[series]
    spread = np.bincount(series, np.abs(np.nan_to_num(y))) / counts
    return data.X[rows], (y / (spread[series] + 1e-300)).clip(-8, 8), series


def _effects(codes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The mean of ``y`` at each level, shrunk to 0 where chance could explain it."""
    seen = ~np.isnan(y) & (codes >= 0)
    counts = np.bincount(codes[seen].astype(int), minlength=1)
    means = np.bincount(codes[seen].astype(int), y[seen], 1) / np.maximum(counts, 1)
    return means * np.maximum(1 - 4 / (counts * means**2 + 1e-9), 0) * (counts > 2)


def _with_effects(X: np.ndarray, columns: np.ndarray, effects: dict[int, np.ndarray]) -> np.ndarray:
    """Replace codes by their effects, in place. A level that was not seen has none."""
    for at, column in enumerate(columns):
        if column in effects:
            codes = X[:, at].astype(int).clip(-1, len(effects[column]))
            X[:, at] = np.append(effects[column], 0)[codes]
    return X


def _common_levels(X: np.ndarray, columns: list[int]) -> np.ndarray:
    levels = [
        (-count, column, int(code))
        for column in columns
        for code, count in zip(*np.unique(X[:, column], return_counts=True))
        if 8 <= count < len(X)
    ]
    return np.array(sorted(levels)[:MAX_FLAGS], int).reshape(-1, 3).T[1:]
