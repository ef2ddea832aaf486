"""The columns of the table that a regressor reads: lags, then covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skts.history import Layout
from skts.pipeline.encoding import Encoder
from skts.pipeline.scaling import OriginScaler
from skts.pipeline.table_model import TableColumns
from skts.preprocessing.lags import LagFeaturizer


@dataclass
class LagTable:
    """Builds rows from the lagged series and the covariates that are known in advance."""

    lags: LagFeaturizer
    columns: TableColumns
    scaler: OriginScaler | None = None
    n_steps: int = 0
    """If not 0, a row holds the covariates of this many steps, for a model of all of them."""
    level_counts: list[int] = field(default_factory=list)
    """In such a row, the 0/1 columns of each covariate; 0 for one that is a number."""

    @classmethod
    def of(
        cls, lags: LagFeaturizer, layout: Layout, past: list[Any], encoder: Encoder
    ) -> "LagTable":
        """Name the columns."""
        target = layout.target
        target = target if isinstance(target, str) and target not in past else "y"
        lags.plan_ = plan = lags.plan_.for_columns([target, *past])
        chosen = dict(plan.lags_of(1 + len(past)))
        if unlisted := [name for at, name in enumerate([target, *past]) if at not in chosen]:
            raise ValueError(f"lags has no entry for {unlisted}. Give each a number of lags.")
        lagged = plan.names([target, *past])
        names = [*lagged, *map(str, encoder.names)]
        if len(set(names)) < len(names):
            clash = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"The covariate {clash!r} has the name of a lag column. Rename it.")
        categories = {str(name): levels for name, levels in encoder.categories.items()}
        dtypes = {str(name): dtype for name, dtype in encoder.dtypes.items()}
        return cls(lags, TableColumns(names, len(lagged), categories, dtypes))

    def for_all_steps(self, n_steps: int) -> "LagTable":
        """This table with the covariates of each step, named ``<covariate>_step_<k>``."""
        own, names, counts = self.columns, [], []
        for name in own.names[own.n_lags :]:
            levels = own.categories.get(name, [])
            names += [f"{name}={level}" for level in levels] or [name]
            counts.append(len(levels))
        names = [f"{name}_step_{k + 1}" for k in range(n_steps) for name in names]
        columns = TableColumns([*own.names[: own.n_lags], *names], own.n_lags)
        return replace(self, columns=columns, n_steps=n_steps, level_counts=counts)

    def covariates(self, known: np.ndarray, rows: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The covariate columns for targets at ``rows``. Rows after ``last`` repeat that row."""
        if not known.shape[1]:
            return np.empty((len(rows), 0))
        if not self.n_steps:
            return known[np.minimum(rows, last)]
        values = known[np.minimum(rows[:, None] + np.arange(self.n_steps), last[:, None])]
        parts = [
            values[..., [at]] == np.arange(count) if count else values[..., [at]]
            for at, count in enumerate(self.level_counts)
        ]
        return np.concatenate(parts, axis=2).reshape(len(rows), -1)

    def build(
        self, lagged: Sequence[np.ndarray], positions: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float, np.ndarray | float]:
        """The rows at these positions of the lagged series, and the targets' level and spread."""
        table = np.empty((len(self.columns.names), len(positions))).T
        self.lags.plan_.write(lagged, positions, table)
        if covariates.shape[1]:
            table[:, self.columns.n_lags :] = covariates
        if self.scaler is None:
            return table, 0.0, 1.0
        level, spread = self.scaler.apply(table)
        return table, level[:, None], spread[:, None]
