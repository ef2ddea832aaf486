"""Tables of past values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import chunks, extent
from skts.clock import Placement, Rows
from skts.clock.rows import like_input
from skts.history.derived import level_name
from skts.preprocessing.base import SeriesTransformer
from skts.preprocessing.leaks import check_lags_are_read
from skts.preprocessing.levels import copies_of_target
from skts.preprocessing.panels import bounds_of, fill_each
from skts.preprocessing.rolling import ALL_STATISTICS, STATISTICS, write_statistics
from skts.validation import as_list, check_cells, check_choice, check_int, check_ints

Lags = int | Sequence[int]
_CACHED_ROWS = 16_384
"""The values that so many rows read stay in the processor's cache from one lag to the next."""


class LagFeaturizer(SeriesTransformer):
    """Describe each row by the values before it, never by its own.

    For each column come its lags, oldest first, named ``<column>_lag_<k>``; then for each window
    its statistics, named ``<column>_<statistic>_<w>``.

    Parameters
    ----------
    lags : int, list of int, or dict, default=1
        The number of lags, or a list of them. A dict gives either for each column, and leaves out
        the columns that it does not name.
    windows : int or list of int, optional
        Also summarise this many past values, at least 2.
    gap : int, default=0
        The latest values that no feature may read. Counted lags and windows begin before them.
    stats : list of str, optional
        What to compute of each window: by default "mean", "std", "min" and "max"; also "median",
        "sum", "ewm_mean" and "ewm_std". The last two weigh the window as pandas'
        ``ewm(span=window)`` does. Standard deviations are the sample's.
    series_id : str or list of str, optional
        The columns that tell many series apart. Index levels beside the times need no naming.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    lags_ : ndarray of int
        The lags, oldest first; with a dict, those of the first lagged column.
    windows_ : list of int
        The windows.
    n_warmup_ : int
        The first rows, whose unseen history is taken to be the first value.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import LagFeaturizer
    >>> sales = pd.DataFrame({"sales": [3, 5, 8, 13]})
    >>> LagFeaturizer(2).fit(sales[:3]).transform(sales[3:])
       sales_lag_2  sales_lag_1
    3          5.0          8.0
    >>> LagFeaturizer({"sales": 1}, 2, gap=1, stats=["sum"]).fit_transform(sales)[3:]
       sales_lag_2  sales_sum_2
    3          5.0          8.0
    """

    reads_only_the_past = True
    _gap = 0
    _stats: Sequence[str] = STATISTICS
    _by_column: Mapping[int, np.ndarray] | None = None
    """With a dict, the lags of each column that has any, by its position."""
    _target_columns: Sequence[int] = ()
    """In a bare ``Pipeline``, the columns that hold the series that is predicted."""

    def __init__(
        self,
        lags: Lags | Mapping[Any, Lags] = 1,
        windows: int | Sequence[int] | None = None,
        *,
        gap: int = 0,
        stats: Sequence[str] | None = None,
        series_id: Any = None,
        freq: Any = None,
    ) -> None:
        self.lags = lags
        self.windows = windows
        self.gap = gap
        self.stats = stats
        self.series_id = series_id
        self.freq = freq

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the table.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns of ``X``.

        Returns
        -------
        ndarray of str
        """
        columns = super().get_feature_names_out(input_features)
        return np.array(self._names(self._value_names(columns)), dtype=object)

    def _resolve(self) -> None:
        """Check the parameters, and set what follows from them alone."""
        self._gap = check_int("gap", self.gap, 0)
        given = self.lags.values() if isinstance(self.lags, Mapping) and self.lags else [self.lags]
        lags = [self._expand(own) for own in given]
        windows = [] if self.windows is None else check_ints("windows", self.windows)
        self.windows_ = sorted({check_int("windows", window, 2) for window in windows})
        self._stats = list(dict.fromkeys(as_list(STATISTICS if self.stats is None else self.stats)))
        for name in self._stats:
            check_choice("Each of stats", name, ALL_STATISTICS)
        if self.stats is not None and not (self.windows_ and self._stats):
            raise ValueError("stats and windows go together, as in windows=7, stats=['mean'].")
        self.lags_, self._by_column = lags[0], None
        self.n_warmup_ = max([int(own[0]) for own in lags] + [self._gap + w for w in self.windows_])

    def _expand(self, given: Any) -> np.ndarray:
        """A number or a list of lags as the lags themselves, oldest first."""
        lags = check_ints("lags", given)
        if not np.iterable(given):
            return np.arange(lags[0], 0, -1) + self._gap
        if min(lags) <= self._gap:
            raise ValueError(
                f"The lag {min(lags)} lies inside gap={self._gap}. List only lags above the gap, "
                "or give their number."
            )
        return np.unique(lags)[::-1]

    def _choose(self, columns: Sequence[object]) -> None:
        """Match a dict of lags to these columns. The level of a column has that column's lags."""
        if not isinstance(self.lags, Mapping):
            return
        given = {str(name): own for name, own in self.lags.items()}
        # The 0/1 columns of a category, such as "wind=NW", have that category's lags too.
        names = [name if name in given else name.partition("=")[0] for name in map(str, columns)]
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"lags names {unknown}, but the columns to lag are {list(columns)}. After a stock "
                "step, keep the names with pipeline.set_output(transform='pandas'); in a "
                "PipelineForecaster, list each lagged covariate in past_covariates."
            )
        given = {level_name(name): own for name, own in given.items()} | given
        self._by_column = {at: self._expand(given[n]) for at, n in enumerate(names) if n in given}
        self.lags_ = next(iter(self._by_column.values()))

    def _lags_of(self, n_columns: int) -> Iterable[tuple[int, np.ndarray]]:
        """The position and the lags of each column that has any."""
        return (self._by_column or dict.fromkeys(range(n_columns), self.lags_)).items()

    def _uses(self, column: object) -> bool:
        return not isinstance(self.lags, Mapping) or column in self.lags

    def _warmup(self) -> int:
        self._resolve()
        return self.n_warmup_

    def _names(self, columns: Sequence[object]) -> list[str]:
        summaries = [f"{name}_{window}" for window in self.windows_ for name in self._stats]
        return [
            f"{columns[at]}_{suffix}"
            for at, lags in self._lags_of(len(columns))
            for suffix in (*(f"lag_{lag}" for lag in lags.tolist()), *summaries)
        ]

    def _write(self, columns: Sequence[np.ndarray], positions: np.ndarray, out: np.ndarray) -> None:
        """Write the features of these positions of contiguous columns, from the left of ``out``."""
        for at, lags in self._lags_of(len(columns)):
            series = columns[at]
            if len(positions) < 500:
                out[:, : len(lags)] = series[positions[:, None] - lags]
            else:  # A column at a time is fastest, if ``out`` is stored by columns.
                for rows in chunks(len(positions), 1, _CACHED_ROWS):
                    oldest = positions[rows] - lags[0]
                    for column, shift in zip(out[rows].T, lags[0] - lags):
                        series[shift:].take(oldest, out=column, mode="clip")
            out = out[:, len(lags) :]
            for window in self.windows_:
                own, out = out[:, : len(self._stats)], out[:, len(self._stats) :]
                write_statistics(series, positions - self._gap, window, self._stats, own)

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        assert self._clock is not None
        self._resolve()
        self._choose(names := self._columns.names)
        used = np.isin(np.arange(len(names)), list(dict(self._lags_of(len(names)))))
        if not (used.all() or hasattr(self, "feature_names_in_")):
            raise ValueError(
                f"Without names, lags must list all the columns, {names}: an earlier step may have "
                "added some. Pass a frame, or select the columns with a ColumnTransformer."
            )
        check_lags_are_read(len(self._clock.ends) > 1)
        self._check_history("use fewer lags")
        bounds = bounds_of(self._clock)
        self._filled = fill_each(self._values, bounds)
        self._columns.check_observed(
            np.where(used, np.fmax.reduce(self._filled[bounds[1:] - 1]), 0)
        )

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        assert self._clock is not None
        summaries = len(self.windows_) * len(self._stats)
        width = sum(len(lags) + summaries for _, lags in self._lags_of(values.shape[1]))
        check_cells("The lag table", len(values) * width)
        series, positions, bounds = self._with_history(values, placed)
        table = np.empty((width, len(values))).T
        self._write(list(np.ascontiguousarray(fill_each(series, bounds).T)), positions, table)
        if (is_new := placed.series >= len(self._clock.ends)).any():
            starts = extent(placed.series, placed.steps, placed.series.max() + 1)[0]
            unseen = is_new & (placed.steps <= starts[placed.series] + self._gap)
            table[unseen] = self._row_without_history(width)
        return table

    def _row_without_history(self, width: int) -> np.ndarray:
        """The features of a new series' first row: those of a typical first value, not its own."""
        assert self._clock is not None
        bounds = bounds_of(self._clock)
        firsts = pd.DataFrame(fill_each(self._filled, bounds, leading=True)[bounds[:-1]])
        row, size = np.empty((1, width)), self.n_warmup_
        self._write([np.full(size, value) for value in firsts.median()], np.array([size]), row)
        return row

    def _fit_targets(self, values: np.ndarray, targets: np.ndarray) -> None:
        found = {copies_of_target(values, y).get(0) for y in targets.T}
        every = list(range(values.shape[1])) if found else []
        self._target_columns = sorted(at for at in found if at is not None) or every

    @property
    def _nearest(self) -> int:
        """How many steps back the latest value among a row's features is."""
        return self._gap + 1 if self.windows_ else min(int(own[-1]) for _, own in self._lags_of(1))

    def _check_one_step(self, values: np.ndarray, steps: np.ndarray) -> None:
        """Refuse future rows whose lags are unknown too, which would give a flat line."""
        unknown = np.isnan(values[:, self._target_columns]).all(axis=1)
        if not unknown.any():
            return
        assert self._clock is not None
        ahead = steps.max() - steps[~unknown].max(initial=self._clock.end - 1)
        if ahead > self._nearest:
            raise ValueError(
                f"These rows reach {ahead} steps past the last known value, so their lags are "
                "unknown. A bare Pipeline predicts each row from the true values before it. To "
                f"forecast many steps, use PipelineForecaster(pipe).fit(X, y).forecast({ahead})."
            )

    def _output(self, values: np.ndarray, placed: Placement, X: Any, rows: Rows) -> Any:
        if self._target_columns:
            self._check_one_step(values, placed.steps)
        result = self._transform(values, placed)
        if not isinstance(rows.table, pd.DataFrame):
            return result
        names = self.get_feature_names_out()
        return like_input(pd.DataFrame(result, rows.table.index, names, copy=False), X)
