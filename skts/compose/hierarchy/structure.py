"""Which series add up to which totals. The series that the user gave are the *bottom* ones."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from skts.clock import key_names
from skts.hints import SeriesId

KeysOfLevels = Sequence[Sequence[Hashable]]

ALL = "all"
"""What a key reads in a total that sums over it."""


def summed_keys(ids: pd.Index) -> np.ndarray:
    """For each series and key, whether the series is a sum over that key."""
    return np.column_stack([key == ALL for key in _keys(ids)])


def read_levels(levels: KeysOfLevels, series_id: SeriesId) -> np.ndarray:
    """Check the parameters, and say for each level of totals which keys it keeps."""
    if not (keys := key_names(series_id)):
        raise ValueError("series_id must name the key columns, such as ['state', 'region'].")
    is_list = isinstance(levels, list | tuple)
    if not is_list or not all(isinstance(level, list | tuple) for level in levels):
        raise ValueError(
            "levels must list the key columns of each total, such as "
            f"{[[], keys[:1]][: len(keys)]}, where [] is the grand total; got {levels!r}."
        )
    if unknown := [key for level in levels for key in level if key not in keys]:
        raise ValueError(f"levels names {unknown[0]!r}, which is not in series_id={keys}. Add it.")
    kept = dict.fromkeys(tuple(key in level for key in keys) for level in levels)
    if not (totals := [level for level in kept if not all(level)]):
        raise ValueError(
            f"levels={levels!r} has no total. Add one, such as [] for the grand total."
        )
    return np.array(totals)


@dataclass(slots=True)
class Structure:
    """The series of a hierarchy, in the order of their numbers."""

    kept: np.ndarray
    """For each level of totals and each key, whether the level keeps the key."""
    ids: pd.Index
    level: np.ndarray
    """The level of each series. The bottom one comes after those of the totals."""
    parents: np.ndarray
    """For each level of totals and each bottom series, the number of its total there."""

    @classmethod
    def of(cls, kept: np.ndarray, ids: pd.Index) -> "Structure":
        """The structure of these series. Any totals that they lack are numbered after them."""
        keys, bottom = _keys(ids), ~summed_keys(ids).any(axis=1)
        candidates = [
            np.concatenate([key, *(np.where(stays, key[bottom], ALL) for stays in column)])
            for key, column in zip(keys, kept.T)
        ]
        numbers = np.zeros(len(candidates[0]), np.intp)
        for key in candidates:
            codes, found = pd.factorize(key)
            numbers = pd.factorize(numbers * len(found) + codes)[0]
        firsts = np.unique(numbers, return_index=True)[1]
        every = pd.MultiIndex.from_arrays([key[firsts] for key in candidates], names=ids.names)
        parents, level = numbers[len(ids) :].reshape(len(kept), -1), np.full(len(every), len(kept))
        level[parents] = np.arange(len(kept))[:, None]
        return cls(kept, every if len(keys) > 1 else every.get_level_values(0), level, parents)

    @property
    def is_bottom(self) -> np.ndarray:
        """Which series are not totals."""
        return self.level == len(self.kept)

    @property
    def level_names(self) -> list[str]:
        """Such as "total", "state" and "state/region"."""
        names = np.array([str(name) for name in self.ids.names])
        return ["/".join(names[kept]) or "total" for kept in self.kept] + ["/".join(names)]

    def summing_matrix(self, used: slice | np.ndarray = slice(None)) -> sparse.csr_array:
        """Turns values of the ``used`` bottom series into values of all the series."""
        rows = np.column_stack([*self.parents, self.is_bottom.nonzero()[0]])[used]
        entries = np.ones(rows.size), rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csc_array(entries, shape=(len(self.ids), len(rows))).tocsr()

    def earliest(self, steps: np.ndarray) -> np.ndarray:
        """A step for each series, where a total's is no later than any of its members'."""
        result = steps.copy()
        for parents in self.parents:
            np.minimum.at(result, parents, steps[self.is_bottom])
        return result


def _keys(ids: pd.Index) -> list[np.ndarray]:
    return [ids.get_level_values(at).to_numpy(object) for at in range(ids.nlevels)]
