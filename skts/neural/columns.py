"""Which column of a table is which lag, which time step, and which forecast step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from skts.validation import check_cells

Indices = tuple[tuple[int, ...], ...]

ABSENT = -1
"""Stands for a column of zeros, where one channel lacks a lag that another has."""

_LAG = re.compile(r"(.*)_lag_(\d+)", re.DOTALL)
_STEP = re.compile(r"(.*)_step_(\d+)", re.DOTALL)
_ROLLING = re.compile(r"(.*?)_(mean|median|min|max|sum|std|ewm_mean|ewm_std)_(\d+)", re.DOTALL)


@dataclass(frozen=True)
class ColumnRoles:
    """The positions of a table's columns, grouped by the role that they have in the network."""

    channels: list[dict[int, int]]
    """For each lagged series, the column of each lag."""
    others: tuple[int, ...] = ()
    """The columns that are not lags. They are repeated at every time step of the sequence."""
    step_covariates: Indices = ()
    """For each forecast step, the columns of its covariates."""
    rolling: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For each rolling statistic: its channel, and by how much it rises if that rises by 1."""

    @classmethod
    def of_array(cls, n_steps: int, n_channels: int = 1) -> Self:
        """The columns of an array of steps and channels, flattened, with the oldest step first."""
        starts = {n_steps - step: step * n_channels for step in range(n_steps)}
        return cls([{lag: start + at for lag, start in starts.items()} for at in range(n_channels)])

    @classmethod
    def of_names(cls, names: Sequence[str], n_outputs: int = 1) -> Self:
        """The columns of a frame.

        Examples
        --------
        >>> names = ["y_lag_1", "y_lag_12", "price_step_1", "price_step_2"]
        >>> columns = ColumnRoles.of_names(names, 2)
        >>> columns.steps(), columns.step_covariates
        (((1,), (0,)), ((2,), (3,)))
        """
        channels = _numbered(names, _LAG, "lag")
        stepped = _numbered(names, _STEP, "step").values()
        # With several targets, the outputs go through the steps once for each.
        n_steps = max((len(found) for found in stepped if not n_outputs % len(found)), default=1)
        forecast_steps = list(range(1, n_steps + 1)) * (n_outputs // n_steps)
        covariates = [x for x in stepped if n_steps > 1 and x.keys() == set(forecast_steps)]
        # If every column is a step's covariate, the recurrent layer would be left with no input.
        if len(covariates) * n_steps == len(names):
            covariates = []
        used = {column for found in (*channels.values(), *covariates) for column in found.values()}
        others = tuple(column for column in range(len(names)) if column not in used)
        step_covariates = tuple(
            tuple(found[step] for found in covariates) for step in forecast_steps
        )
        rolling = {}
        for column in others:
            if (match := _ROLLING.fullmatch(names[column])) and match[1] in channels:
                rise = {"sum": int(match[3]), "std": 0, "ewm_std": 0}.get(match[2], 1)
                rolling[column] = list(channels).index(match[1]), rise
        return cls(list(channels.values()), others, step_covariates if covariates else (), rolling)

    @property
    def lags(self) -> list[int]:
        """The lags that any channel has, oldest first."""
        return sorted({lag for channel in self.channels for lag in channel}, reverse=True)

    @property
    def shared(self) -> list[int]:
        """The columns that every forecast step reads."""
        lagged = [column for channel in self.channels for column in channel.values()]
        return sorted([*lagged, *self.others])

    def steps(self, lags_per_step: int = 1) -> Indices:
        """For each time step, oldest first, the column that feeds each of the network's inputs."""
        lags = self.lags or [0]
        lags_per_step = min(lags_per_step, len(lags))
        check_cells("One row's sequence", len(lags) * (len(self.channels) + len(self.others)))
        lags = [ABSENT] * (-len(lags) % lags_per_step) + lags
        groups = [lags[at : at + lags_per_step] for at in range(0, len(lags), lags_per_step)]
        return tuple(
            (
                *(channel.get(lag, ABSENT) for lag in group for channel in self.channels),
                *self.others,
            )
            for group in groups
        )


def _numbered(names: Sequence[str], pattern: re.Pattern, word: str) -> dict[str, dict[int, int]]:
    """The columns whose names match ``pattern``, by stem and then by number."""
    found: dict[str, dict[int, int]] = {}
    for column, name in enumerate(names):
        match = pattern.fullmatch(name)
        if match and found.setdefault(match[1], {}).setdefault(int(match[2]), column) != column:
            raise ValueError(f"X has {word} {int(match[2])} of {match[1]!r} twice. Drop one.")
    return found
