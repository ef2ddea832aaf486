"""Choose the rows that a lag model learns from, and fit its regressors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.utils import get_tags

from skts.arrays import ranges
from skts.base.steps import Steps
from skts.history import Data, owners, steps_of
from skts.pipeline.fit_options import Examples, FitOptions
from skts.pipeline.lag_table import LagTable
from skts.pipeline.regressors import quantile_levels
from skts.pipeline.table_model import TableColumns, TableModel
from skts.validation import MAX_CELLS, check_cells

_IMPUTER_ROWS = 4000


@dataclass
class Sequences:
    """The arrays that a table is made from, with an entry for each row of ``data``."""

    data: Data
    lagged: Sequence[np.ndarray]
    """The transformed series with its holes filled, then the past covariates."""
    targets: np.ndarray
    """The transformed series, NaN where it is not to be learned."""
    known: np.ndarray
    n_warmup: int

    def origins(self, ahead: np.ndarray, partly: bool = False) -> np.ndarray:
        """The rows with a full history and a target at all the steps ``ahead``, or ``partly``."""
        reach = 0 if partly else ahead[-1]
        lengths = np.maximum(self.data.lengths - self.n_warmup - reach, 0)
        origins = ranges(self.data.bounds[:-1] + self.n_warmup, lengths)
        if len(ahead) == 1:
            missing = np.isnan(self.targets[ahead[0] :])[origins]
            return origins[~missing] if missing.any() else origins
        seen = np.append(0, np.cumsum(~np.isnan(self.targets)))
        stops = np.minimum(origins + len(ahead), self.last_rows(origins) + 1)
        return origins[seen[stops] - seen[origins] >= (1 if partly else len(ahead))]

    def last_rows(self, rows: np.ndarray) -> np.ndarray:
        """The last row of the series that holds each of these."""
        return self.data.bounds[1:][owners(self.data, rows)] - 1

    def steps(self, rows: np.ndarray) -> np.ndarray:
        """The step of each row."""
        if len(self.data.series) == 1:
            return rows + self.data.starts[0]
        return steps_of(self.data)[rows]

    def examples(self, table: LagTable, origins: np.ndarray, ahead: np.ndarray) -> Examples:
        """The table at these origins, with one target for each of the steps ``ahead``."""
        if not len(origins):
            raise ValueError(
                "No step can be trained on: each is missing, or follows too closely on the "
                "start or on a missing value. Use fewer lags, or fill the holes."
            )
        check_cells("The lag table", len(origins) * max(len(table.columns.names), len(ahead)))
        first, several = origins + ahead[0], len(ahead) > 1
        last = self.last_rows(origins) if several else first
        covariates = table.covariates(self.known, first, last)
        features, level, spread = table.build(self.lagged, origins, covariates)
        rows = np.minimum(origins[:, None] + ahead, last[:, None]) if several else first
        target = self.targets[rows]
        if table.scaler is not None:
            target = ((target.reshape(len(rows), -1) - level) / spread).reshape(rows.shape)
        if several:
            target[rows < origins[:, None] + ahead] = np.nan
        weight = None if self.data.weight is None else np.nan_to_num(self.data.weight[rows])
        return Examples(features, target, weight, first, self.steps(first))


def predicts_all_steps(steps: Steps, has_covariates: bool) -> bool:
    """Whether the regressor takes all steps at once, with their holes, weights and covariates."""
    # Table steps may name the covariates, which such a table renames.
    able = getattr(steps[-1][1], "predicts_all_steps", False)
    return able and not (has_covariates and len(steps) > 1)


def fit_models(
    steps: Steps,
    table: LagTable,
    own: Sequences,
    horizon: int,
    options: FitOptions,
    validation: Sequences | None,
) -> list[TableModel]:
    """One model for each step up to the horizon, or one for all.

    ``validation`` has the targets on which a booster is to stop early, if the user gave any.
    """
    regressor, ahead = steps[-1][1], np.arange(horizon)

    def fit(ahead: np.ndarray) -> TableModel:
        origins = sample_for_network(
            regressor, table, own, own.origins(ahead, bool(table.n_steps)), horizon
        )
        rows = own.examples(table, origins, ahead)
        held_out = (
            None
            if validation is None
            else validation.examples(table, validation.origins(ahead), ahead)
        )
        return TableModel(steps, table.columns).fit(rows, options, held_out)

    if table.n_steps:
        return [fit(ahead)]
    if horizon > 1 and _may_share(steps, own, options):
        try:
            return [fit(ahead)]
        except Exception:
            # The multi-output tag ignores settings that allow only one target. Any other error is
            # raised again by the fits below.
            pass
    return [fit(ahead[[step]]) for step in ahead]


def _may_share(steps: Steps, own: Sequences, options: FitOptions) -> bool:
    """One model can serve all steps only if they would share every row of the table."""
    regressor, data = steps[-1][1], own.data
    alike = not own.known.shape[1] and data.weight is None and not np.isnan(data.y).any()
    plain = len(steps) == 1 and not options.by_row and not options.params
    if not (alike and plain and hasattr(regressor, "__sklearn_tags__")):
        return False
    return get_tags(regressor).target_tags.multi_output and quantile_levels(regressor) is None


def sample_for_network(
    regressor: BaseEstimator, table: LagTable, own: Sequences, origins: np.ndarray, horizon: int
) -> np.ndarray:
    """At most ``max_samples`` origins, favouring each series' recent ones, in time order."""
    if not hasattr(regressor, "stateful"):
        return origins
    most = MAX_CELLS // max(len(table.columns.names), horizon)
    most = min(getattr(regressor, "max_samples", None) or most, most)
    if len(origins) > most and not regressor.stateful:
        ages = own.last_rows(origins) + 1 - origins + horizon
        keys = np.random.default_rng(0).exponential(size=len(origins)) * ages
        origins = origins[np.sort(np.argpartition(keys, most)[:most])]
    # A network validates on its last rows, so they must be the latest of all the series.
    return origins[np.argsort(own.steps(origins), kind="stable")]


def imputer_rounds(data: Data) -> int:
    """How many imputers to fit in turn, each on the fills of the one before.

    More rounds help where holes are common. Each fills a series' holes one after another, so a
    series with thousands gets fewer.
    """
    holes = int(np.isnan(data.y).sum())
    affordable = 1 + 3000 * len(data.series) // max(holes, 1)
    return min(math.ceil(50 * holes / len(data)), affordable, 4)


def _some_origins(own: Sequences) -> np.ndarray:
    """Enough rows for a linear model."""
    if len(origins := own.origins(np.arange(1))) <= _IMPUTER_ROWS:
        return origins
    return np.random.default_rng(0).choice(origins, _IMPUTER_ROWS, replace=False)


def fit_imputer(table: LagTable, own: Sequences) -> TableModel:
    """A quick linear model of one step, which fills holes until the regressor can."""
    rows = own.examples(table, _some_origins(own), np.arange(1))._replace(weight=None)
    changes = rows.target - rows.table[:, len(table.lags.lags_) - 1]
    # A light penalty, in the units of the data.
    ridge = Ridge(0.03 * (changes @ changes or 1), solver="svd")
    return TableModel([("ridge", ridge)], TableColumns(table.columns.names)).fit(rows, FitOptions())


def fit_past_model(table: LagTable, own: Sequences) -> np.ndarray:
    """A ridge regression of the past covariates' next values on the table: slopes, then intercepts.

    It is linear whatever the regressor, since a copy of that for each would multiply the time.
    """
    origins = _some_origins(own)
    features = np.nan_to_num(table.build(own.lagged, origins, own.known[origins])[0])
    targets, units = np.transpose(own.lagged[1:])[origins], features.std(axis=0)
    units[units <= 1e-12 * np.abs(features[0])] = np.inf
    ridge = RidgeCV(np.logspace(-4, 4, 9), alpha_per_target=True) if len(origins) > 2 else Ridge()
    slopes = ridge.fit(features / units, targets).coef_.reshape(-1, len(units)) / units
    return np.vstack([slopes.T, np.ravel(ridge.intercept_)])
