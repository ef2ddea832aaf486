"""Which lags and window statistics a table has, and how to write them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.arrays import chunks
from skts.history.derived import level_name
from skts.preprocessing.rolling import ALL_STATISTICS, STATISTICS, write_statistics
from skts.validation import as_list, check_choice, check_int, check_ints

Lags = int | Sequence[int]
_CACHED_ROWS = 16_384
"""The values that so many rows read stay in the processor's cache from one lag to the next."""


@dataclass(frozen=True)
class LagPlan:
    """The checked parameters of a ``LagFeaturizer``, shared with ``PipelineForecaster``."""

    lags: np.ndarray
    """Oldest first; with ``by_name``, those of the first lagged column."""
    windows: list[int]
    gap: int = 0
    stats: tuple[str, ...] = STATISTICS
    by_name: dict[str, np.ndarray] | None = None
    by_position: dict[int, np.ndarray] | None = None
    """``by_name``, once it is matched to the columns."""

    @classmethod
    def of(cls, step: BaseEstimator) -> Self:
        """Check a featurizer's parameters."""
        gap, by_name = check_int("gap", step.gap, 0), None
        if isinstance(step.lags, Mapping) and step.lags:
            by_name = {str(name): _expand(own, gap) for name, own in step.lags.items()}
        lags = next(iter(by_name.values())) if by_name else _expand(step.lags, gap)
        windows = [] if step.windows is None else check_ints("windows", step.windows)
        windows = sorted({check_int("windows", window, 2) for window in windows})
        stats = tuple(dict.fromkeys(as_list(STATISTICS if step.stats is None else step.stats)))
        for name in stats:
            check_choice("Each of stats", name, ALL_STATISTICS)
        if step.stats is not None and not (windows and stats):
            raise ValueError("stats and windows go together, as in windows=7, stats=['mean'].")
        return cls(lags, windows, gap, stats, by_name)

    @property
    def n_warmup(self) -> int:
        """How many steps back the oldest value among a row's features is."""
        return max([int(own[0]) for own in self._all_lags] + [self.gap + w for w in self.windows])

    @property
    def nearest(self) -> int:
        """How many steps back the latest one is."""
        return self.gap + 1 if self.windows else min(int(own[-1]) for own in self._all_lags)

    @property
    def _all_lags(self) -> list[np.ndarray]:
        return list(self.by_name.values()) if self.by_name else [self.lags]

    def for_columns(self, columns: Sequence[object]) -> Self:
        """Match a dict of lags to these columns. The level of a column has that column's lags."""
        if (given := self.by_name) is None:
            return self
        # The 0/1 columns of a category, such as "wind=NW", have that category's lags too.
        names = [name if name in given else name.partition("=")[0] for name in map(str, columns)]
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"lags names {unknown}, but the columns to lag are {list(columns)}. After a stock "
                "step, keep the names with pipeline.set_output(transform='pandas'); in a "
                "PipelineForecaster, list each lagged covariate in past_covariates."
            )
        given = {level_name(name): own for name, own in given.items()} | given
        chosen = {at: given[name] for at, name in enumerate(names) if name in given}
        return replace(self, lags=next(iter(chosen.values())), by_position=chosen)

    def lags_of(self, n_columns: int) -> Iterable[tuple[int, np.ndarray]]:
        """The position and the lags of each column that has any."""
        return (self.by_position or dict.fromkeys(range(n_columns), self.lags)).items()

    def names(self, columns: Sequence[object]) -> list[str]:
        """Name the features of these columns."""
        summaries = [f"{name}_{window}" for window in self.windows for name in self.stats]
        return [
            f"{columns[at]}_{suffix}"
            for at, lags in self.lags_of(len(columns))
            for suffix in (*(f"lag_{lag}" for lag in lags.tolist()), *summaries)
        ]

    def write(self, columns: Sequence[np.ndarray], positions: np.ndarray, out: np.ndarray) -> None:
        """Write the features of these positions of contiguous columns, from the left of ``out``."""
        for at, lags in self.lags_of(len(columns)):
            series = columns[at]
            if len(positions) < 500:
                out[:, : len(lags)] = series[positions[:, None] - lags]
            else:  # A column at a time is fastest, if ``out`` is stored by columns.
                for rows in chunks(len(positions), 1, _CACHED_ROWS):
                    oldest = positions[rows] - lags[0]
                    for column, shift in zip(out[rows].T, lags[0] - lags):
                        series[shift:].take(oldest, out=column, mode="clip")
            out = out[:, len(lags) :]
            for window in self.windows:
                own, out = out[:, : len(self.stats)], out[:, len(self.stats) :]
                write_statistics(series, positions - self.gap, window, self.stats, own)


def _expand(given: Lags, gap: int) -> np.ndarray:
    """A number or a list of lags as the lags themselves, oldest first."""
    lags = check_ints("lags", given)
    if not np.iterable(given):
        return np.arange(lags[0], 0, -1) + gap
    if min(lags) <= gap:
        raise ValueError(
            f"The lag {min(lags)} lies inside gap={gap}. List only lags above the gap, or give "
            "their number."
        )
    return np.unique(lags)[::-1]
