"""Training rows, read from what the user gave."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_consistent_length


@dataclass(frozen=True)
class TrainingRows:
    """A table, a column of targets for each output, and the weight of each target.

    A target that is missing, or has no weight, is NaN.
    """

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None) -> Self:
        """Check the weights, and scale them to a mean of 1 over the targets that are used."""
        check_consistent_length(X, y)
        weight = _check_weight(1.0 if sample_weight is None else sample_weight, y.shape)
        X, y = X.reshape(len(X), -1), y.reshape(len(y), -1)
        if np.isnan(y).all():
            raise ValueError("Input y contains NaN only, so there is nothing to train on.")
        weight = np.where(np.isnan(y), 0, weight)
        if not weight.any():
            raise ValueError("sample_weight is zero for every known target. Give some a weight.")
        if not (known := weight.any(axis=0)).all():
            raise ValueError(
                f"Column {known.argmin()} of y has no target to train on: each is NaN or has "
                "zero weight. Drop the column, or forecast fewer steps ahead."
            )
        weight /= weight.max()  # A sum of the weights themselves could overflow.
        return cls(X, np.where(weight > 0, y, np.nan), weight / weight[weight > 0].mean())

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        parts = self.X[rows], self.y[rows], self.weight[rows]
        return type(self)(*map(np.ascontiguousarray, parts))

    def known(self) -> Self:
        """The rows that have a target."""
        known = np.flatnonzero(self.weight.any(axis=1))
        return self if len(known) == len(self) else self[known]

    def sample(self, most: int) -> Self:
        """At most ``most`` rows, in order. The same rows always give the same sample."""
        if len(self) <= most:
            return self
        chosen = np.random.default_rng(0).choice(len(self), most, replace=False)
        left_out = ~self.weight[chosen].any(axis=0)  # Every output must keep a target.
        return self[np.union1d(chosen, self.weight.argmax(axis=0)[left_out])]

    def split(self, share: float) -> tuple[Self, Self]:
        """The training rows, and the last rows, which hold about this share of the targets.

        The training rows keep at least one target of every output.
        """
        known = self.weight > 0
        counts = known.sum(axis=1)[::-1]
        n_held = np.searchsorted(np.cumsum(counts) - counts / 2, share * counts.sum())
        cut = max(len(self) - max(n_held, share > 0), known.argmax(axis=0).max() + 1)
        return self[:cut], self[cut:]


def time_order(X: ArrayLike | None, stateful: bool) -> np.ndarray | slice:
    """The rows of ``X``, oldest first. Only times in its index can reorder them."""
    index = X.index if isinstance(X, pd.DataFrame) else pd.Index([])
    for level in range(index.nlevels):
        if isinstance(times := index.get_level_values(level), pd.DatetimeIndex | pd.PeriodIndex):
            if stateful and index.nlevels > 1 and index.droplevel(level).nunique() > 1:
                raise ValueError("X holds several series, so set stateful=False.")
            return index.sortlevel(level)[1] if index.nlevels > 1 else times.argsort(kind="stable")
    return slice(None)


def _check_weight(sample_weight: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """The weights as a column, or as a column for each output."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(shape[0], sample_weight)
    weight = check_array(
        sample_weight,
        dtype=np.float64,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weight.shape not in (shape, shape[:1]):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, but y has shape {shape}. Give a weight for "
            "each row, or for each value of y."
        )
    return weight.reshape(shape[0], -1)
