"""Which columns of ``X`` are covariates, and what stands in for the ones that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from skts.arrays import forward_fill
from skts.clock import Columns
from skts.clock.grids import Grid
from skts.history.segment import Layout, Panel, Segment
from skts.validation import warn

Data = TypeVar("Data", Segment, Panel)


@dataclass(slots=True)
class Covariates:
    """The columns that a model reads."""

    positions: list[int]
    names: list[Any]
    past: list[bool]
    """Which of them are known only up to the origin."""
    optional: list[Any]
    """Columns that later frames may leave out: the target's copies and the past covariates."""
    gaps: bool
    """Whether a forecast needs the covariates of missing steps, rather than of observed ones."""

    @classmethod
    def choose(
        cls,
        model: Any,
        columns: Columns,
        table: np.ndarray,
        y: np.ndarray,
        target: Any,
        samples: Sequence[slice] = (),
    ) -> "Covariates":
        """Leave out the target and its copies; ``table`` and ``y`` are in time order.

        For many series, ``samples`` are the rows of a few, which show a copy scaled by series.
        """
        past = model._past_columns()
        if unknown := [name for name in past if name not in columns.names]:
            raise ValueError(f"past_covariates names {unknown}, but X has only {columns.names}.")
        positions, optional = [], list(past)
        for position, name in enumerate(columns.names):
            named = isinstance(name, str) and name == target
            copy = resemblance(table[:, position], y)
            if not copy and samples:
                kinds = {resemblance(table[rows, position], y[rows]) for rows in samples}
                copy = None if None in kinds else "same" if kinds == {"same"} else "rescaled"
            if named and not copy and model._uses_covariates:
                warn(
                    f"Column {name!r} of X has the name of y, so it is left out, although its "
                    "values differ. If it is a covariate, rename it or y."
                )
            copy = "same" if named else copy
            if copy == "rescaled" and name in past:
                copy = None  # Only its past is read, which cannot give the answer away.
            if copy:
                optional.append(name)
            elif model._uses_covariates:
                positions.append(position)
            if copy == "rescaled" and model._uses_covariates:
                warn(
                    f"Column {name!r} of X is a rescaled copy of y, so it is left out: as a "
                    "covariate it would give the answer away. To transform the series itself, "
                    "put the steps in PipelineForecaster."
                )
        names = [columns.names[position] for position in positions]
        for name, position in zip(names, positions):
            _check_usable(model, columns, name, table[:, position])
        return cls(
            positions, names, [name in past for name in names], optional, model._is_recursive
        )

    @classmethod
    def of_layout(cls, model: Any, layout: Layout) -> "Covariates":
        """All columns of arrays that another forecaster has screened already."""
        past = model._past_columns()
        for name in layout.categories:
            _check_numeric(model, name)
        flags = [name in past for name in layout.names]
        return cls(list(range(len(flags))), layout.names, flags, list(past), model._is_recursive)

    def layout(self, times: Grid | None, target: Any, columns: Columns) -> Layout:
        """The description of the arrays that the model will get."""
        levels = {name: v for name, v in columns.categories.items() if name in self.names}
        return Layout(times, target, self.names, levels, columns.time_name)

    def complete(
        self,
        data: Data,
        fresh: Any = True,
        asked: np.ndarray | None = None,
        before: np.ndarray | None = None,
        passed: bool = True,
    ) -> Data:
        """Reduce ``data.X`` from all columns to the covariates, and fill its holes.

        A hole is reported if the model needs it: in an ``asked`` row, or in a ``fresh`` one that
        no earlier call has reported. That is an error if no columns were ``passed``. ``before``
        holds the covariates of the step before each series.
        """
        data.X = X = data.X[:, self.positions]
        if not self.positions or not (missing := np.isnan(X)).any():
            return data
        observed = ~np.isnan(data.y)
        needed = fresh & (observed if asked is None or not self.gaps else ~observed)
        if asked is not None:
            needed |= asked
        lacking = missing & np.where(self.past, (fresh & observed)[:, None], needed[:, None])
        self._report(lacking, passed)
        firsts = data.bounds[:-1]
        if before is None:  # A series opens with its own first value, never another's.
            rows = np.where(missing, len(X), np.arange(len(X))[:, None])
            known = np.minimum.reduceat(rows, firsts, axis=0)
            before = np.take_along_axis(X, np.minimum(known, len(X) - 1), axis=0)
            before[known == len(X)] = 0
        X[firsts] = np.where(missing[firsts], before, X[firsts])
        data.X = forward_fill(X)
        return data

    def _report(self, lacking: np.ndarray, passed: bool) -> None:
        names = [self.names[at] for at in np.flatnonzero(lacking.any(axis=0))]
        if names and not passed:
            raise ValueError(
                f"The model was fitted with the covariates {names}. Pass X with their values for "
                "these steps, or fit without them."
            )
        if names:
            warn(
                f"The covariates {names} are missing in {lacking.any(axis=1).sum()} of the steps "
                "needed, so their latest earlier values are carried forward."
            )


def _check_usable(model: Any, columns: Columns, name: Any, values: np.ndarray) -> None:
    if name in columns.text_errors and not model._takes_text:
        raise ValueError(
            f"{columns.text_errors[name]} If these are categories, encode them, or use "
            "astype('category') with PipelineForecaster."
        )
    if name in columns.categories:
        _check_numeric(model, name)
    if np.isnan(values).all():
        raise ValueError(f"Column {name!r} of X has no values. Drop it.")


def _check_numeric(model: Any, name: Any) -> None:
    if not model._takes_categories:
        raise ValueError(
            f"Column {name!r} is categorical, and {type(model).__name__} needs numbers. Encode "
            "it, for example with PipelineForecaster(covariates=OneHotEncoder(...))."
        )


def resemblance(column: np.ndarray, y: np.ndarray) -> str | None:
    """Whether a column is ``y`` ("same"), gives it away ("rescaled"), or neither (None)."""
    # A copy rises and falls with y, which the first rows usually rule out.
    agreement = np.sign(np.diff(column[:32])) * np.sign(np.diff(y[:32]))
    if (agreement > 0).any() and (agreement < 0).any():
        return None
    known = ~(np.isnan(column) | np.isnan(y))
    if 2 * known.sum() <= np.count_nonzero(~np.isnan(y)):
        return None
    column, y = column[known], y[known]
    if (column == y).all():
        return "same"
    order = np.argsort(y, kind="stable")
    rises, steps = np.diff(y[order]), np.diff(column[order])
    distinct = np.count_nonzero(rises) + 1
    if distinct > 2 and (spread := column[order[-1]] - column[order[0]]):
        line = column[order[0]] + spread * ((y - y.min()) / np.ptp(y))
        if np.abs(column - line).max() <= 1e-6 * abs(spread):  # Allows for a float32 copy.
            return "rescaled"
    monotone = (np.diff(y) >= 0).all() or (np.diff(y) <= 0).all()
    if distinct >= 10 and not monotone:
        # Rounding can make or break a tie, so values that close count as equal.
        tied = (rises <= 1e-6 * np.ptp(y)) & (np.abs(steps) <= 1e-6 * np.ptp(column))
        signs = (np.sign(steps) * np.sign(rises))[~tied]
        if abs(signs.sum()) == len(signs):
            return "rescaled"
    return None
