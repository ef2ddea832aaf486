"""Which columns of ``X`` are covariates, and what stands in for the ones that are missing."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from skts.arrays import forward_fill
from skts.clock import Columns
from skts.history.copies import find_copies
from skts.history.needs import Needs
from skts.history.segment import Layout, Panel
from skts.parsing import are_broken_numbers
from skts.validation import warn


@dataclass  # No slots, so that the pickles of 0.1.0 load: one field had another name.
class Covariates:
    """The columns that a model reads."""

    positions: list[int]
    names: list[Any]
    past: list[bool]
    """Which of them are known only up to the origin."""
    optional: list[Any]
    """Columns that later frames may leave out: the target's copies, past and static ones."""
    reads_holes: bool
    """Whether a forecast needs the covariates of missing steps, rather than of observed ones."""
    static: list[Any] = field(default_factory=list)
    """The covariates that never changed within a series, and so are remembered."""
    takes_missing: bool = False
    """Whether the model is left to deal with holes in the other covariates."""

    @classmethod
    def choose(cls, needs: Needs, columns: Columns, data: Panel) -> "Covariates":
        """Choose among all the columns of the training data, and check those that are read."""
        if unknown := [name for name in needs.past if name not in columns.names]:
            raise ValueError(f"past_covariates names {unknown}, but X has only {columns.names}.")
        copies = find_copies(data, needs) if columns.names else []
        positions = [
            at for at in range(len(columns.names)) if at not in copies and needs.covariates
        ]
        for at in positions:
            _check_usable(needs, columns, columns.names[at], data.X[:, at])
        names = [columns.names[at] for at in positions]
        static = [columns.names[at] for at in positions if is_static(data, at)]
        for at, name in zip(positions, names):
            if name in static or not (needs.missing_covariates or name in needs.past):
                _check_blanks(name, data.X[~np.isnan(data.y), at], name in static)
        unread = [columns.names[at] for at in copies]
        chosen = cls.of_names(needs, names)
        return replace(
            chosen, positions=positions, optional=[*needs.past, *unread, *static], static=static
        )

    @classmethod
    def of_names(cls, needs: Needs, names: list[Any]) -> "Covariates":
        """All the columns of arrays that have been chosen and checked already."""
        names = names if needs.covariates else []
        past, positions = [name in needs.past for name in names], list(range(len(names)))
        holes, missing = needs.hole_covariates, needs.missing_covariates
        return cls(positions, names, past, list(needs.past), holes, takes_missing=missing)

    @property
    def are_needed(self) -> bool:
        """Whether a forecast needs any values from its caller."""
        return any(
            not past and name not in self.static for name, past in zip(self.names, self.past)
        )

    def layout(self, whole: Layout) -> Layout:
        """The description of the arrays that the model gets, from that of all the columns."""
        if any(self.past):
            whole = replace(whole, past=tuple(compress(self.names, self.past)))
        return whole if len(self.names) == len(whole.names) else whole.keeping(self.names)

    def fill(self, data: Panel, before: np.ndarray | None) -> np.ndarray | None:
        """Reduce ``data.X`` to the covariates, fill its holes, and return where they were.

        A hole takes the latest earlier value. ``before`` holds the covariates of the step before
        each series; without it, a series begins with its own first value, never another's. Holes
        in a static covariate do not count, unless the series has no value of it at all.
        """
        if len(self.positions) < data.X.shape[1]:
            data.X = data.X[:, self.positions]
        X = data.X
        if not self.positions or not (missing := np.isnan(X)).any():
            return None
        firsts, filled = data.bounds[:-1], X.copy()
        before = _first_values(data) if before is None else before
        filled[firsts] = np.where(missing[firsts], before, X[firsts])
        unknown = np.isnan(filled[firsts])
        filled[firsts] = np.nan_to_num(filled[firsts])
        data.X, static = (
            forward_fill(filled),
            np.array([name in self.static for name in self.names]),
        )
        missing[:, static] = np.repeat(unknown[:, static], data.lengths, axis=0)
        if self.takes_missing:
            data.X[missing] = np.nan
        return missing

    def relevant_holes(
        self, missing: np.ndarray, observed: np.ndarray, is_new: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        """The ``missing`` cells to report.

        They are those in the rows that are ``asked`` for, and in the new rows that the model reads.
        """
        known_ahead = asked | (is_new & (~observed if self.reads_holes else observed))
        return missing & np.where(self.past, (is_new & observed)[:, None], known_ahead[:, None])

    def names_in(self, holes: np.ndarray) -> list[Any]:
        """The covariates that have any of these holes."""
        return [self.names[at] for at in np.flatnonzero(holes.any(axis=0))]


def _first_values(data: Panel) -> np.ndarray:
    """Each series' first value of each column; NaN if it has none."""
    rows = np.where(np.isnan(data.X), len(data), np.arange(len(data))[:, None])
    first = np.minimum(np.minimum.reduceat(rows, data.bounds[:-1]), data.bounds[1:, None] - 1)
    return np.take_along_axis(data.X, first, axis=0)


def is_static(data: Panel, position: int) -> bool:
    """Whether a column is constant within each series."""
    column, firsts = data.X[:, position], data.bounds[:-1]
    return not (np.fmax.reduceat(column, firsts) > np.fmin.reduceat(column, firsts)).any()


def _check_usable(needs: Needs, columns: Columns, name: Any, values: np.ndarray) -> None:
    if name in columns.text_errors and not needs.text:
        raise ValueError(
            f"{columns.text_errors[name]} If these are categories, encode them, or use "
            "astype('category') with PipelineForecaster."
        )
    if name in columns.text_errors and are_broken_numbers(columns.categories[name]):
        raise ValueError(f"{columns.text_errors[name]} For categories, use astype('category').")
    if name in columns.categories:
        check_numeric(needs, name)
    if np.isnan(values).all():
        raise ValueError(f"Column {name!r} of X has no values. Drop it.")


def _check_blanks(name: Any, values: np.ndarray, is_constant: bool) -> None:
    """Warn of a column that may have been left blank where there is no offer, or the like."""
    known = values[~np.isnan(values)]
    if not 1 < len(known) < len(values) / 2:
        return
    if not is_constant:
        fault = "is mostly blank, and a blank is read as unknown"
    elif known.min() == known.max():
        fault = f"is {known[0]:g} or blank, so it is read as a constant and has no effect"
    else:
        return
    warn(f"Column {name!r} {fault}. If a blank means none, use fillna(0).")


def check_numeric(needs: Needs, name: Any) -> None:
    """Raise unless the model takes this categorical column."""
    if not needs.categories:
        raise ValueError(
            f"Column {name!r} is categorical, and this model needs numbers. Encode it, for "
            "example with PipelineForecaster(covariates=OneHotEncoder(...))."
        )
