"""Find the columns of ``X`` that are ``y`` itself, and would give the answer away."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from skts.clock.keys import TARGET
from skts.history.derived import derived_columns, level_name
from skts.history.needs import Needs
from skts.history.segment import Panel
from skts.validation import warn

_MADE_UP_NAME = re.compile(r"(.*__)?x\d+")
"""What scikit-learn calls a column that came with no name."""
_STEPS_LOST = (
    "X holds a transformed copy of y. A forecaster can run the steps before it only if they are "
    "all skts's own series steps, and here another step has hidden them. Wrap the whole pipeline: "
    "PipelineForecaster(pipe).fit(X, y)."
)


def find_copies(data: Panel, needs: Needs) -> list[int]:
    """The positions of the columns to leave out."""
    if TARGET not in data.ids.names:
        return _copies_of_one(data, needs)
    targets, copies = data.ids.get_level_values(TARGET)[data.series], set()
    for name in targets.unique():
        own = replace(data.only(targets == name), layout=replace(data.layout, target=name))
        copies |= set(_copies_of_one(own, needs))
    return sorted(copies)


def _copies_of_one(data: Panel, needs: Needs) -> list[int]:
    names, target = data.layout.names, data.layout.target
    if names and needs.missing_rows == "zero":  # An added row repeats the columns of the last one.
        data = replace(data, y=np.where(data.y == 0, np.nan, data.y))
    kinds = [_kind_of_copy(data, position) for position in range(len(names))]
    if any(derived_columns(names, data.X, source) for source, kind in enumerate(kinds) if kind):
        raise ValueError(_STEPS_LOST)
    copies = []
    for position, (name, kind) in enumerate(zip(names, kinds)):
        # A ColumnTransformer puts its step's name before the column's.
        own = name.rpartition("__")[2] if isinstance(name, str) else None
        named = isinstance(target, str) and (target in (name, own) or own == level_name(target))
        if kind == "rescaled" and name in needs.past and not named:
            continue  # Only its past is read, which cannot give the answer away.
        if kind or named:
            copies.append(position)
        if needs.covariates:
            # TransformedTargetRegressor hands on, say, the logarithm of a column as an unnamed y.
            transformed = target is None and kind == "rescaled" and not _is_linear(data, position)
            _report(name, named, kind, transformed)
    return copies


def check_untransformed(data: Panel) -> None:
    """Refuse the input of a series step if a stock step before it has transformed ``y``."""
    if any(_kind_of_copy(data, at) == "rescaled" for at in range(data.X.shape[1])):
        raise ValueError(_STEPS_LOST)


def is_lag_table(data: Panel) -> bool:
    """Whether a column is a lag of ``y`` as a LagFeaturizer makes it, led by the first value."""
    first = data.segment(0)
    columns = np.column_stack([first.y, first.X])
    changes = (np.abs(columns - columns[0]) > 0).argmax(axis=0)
    return any(
        0 < lag < len(first) - 2 and resemblance(column[lag:], first.y[:-lag])
        for column, lag in zip(first.X.T, changes[1:] - changes[0])
    )


def _kind_of_copy(data: Panel, position: int) -> str | None:
    kind = resemblance(data.X[:, position], data.y)
    if kind or len(data.series) == 1:
        return kind
    # A copy may have been scaled series by series, so also look at the longest ones alone.
    samples = map(data.segment, np.argsort(data.lengths)[-3:])
    kinds = {resemblance(sample.X[:, position], sample.y) for sample in samples}
    return None if None in kinds else "same" if kinds == {"same"} else "rescaled"


def _is_linear(data: Panel, position: int) -> bool:
    pairs = np.array([data.X[:, position], data.y])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    return abs(np.corrcoef(pairs / np.abs(pairs).max(axis=1, keepdims=True))[0, 1]) > 1 - 1e-9


def _report(name: Any, named: bool, kind: str | None, transformed: bool) -> None:
    if named and not kind:
        warn(
            f"Column {name!r} of X has the name of y, so it is left out, although its values "
            "differ. If it is a covariate, rename it or y."
        )
    if named or kind != "rescaled":
        return
    if isinstance(name, str) and not _MADE_UP_NAME.fullmatch(name) and not transformed:
        raise ValueError(
            f"Column {name!r} of X is a rescaled copy of y: it gives y exactly. If it is worked "
            "out from y, drop it, or list it in past_covariates. If it is a true driver that is "
            "known in advance, no history is needed: fit a plain regressor, such as "
            "LinearRegression, to it."
        )
    warn(
        f"Column {name!r} of X is a rescaled copy of y, so it is left out: as a covariate it would "
        "give the answer away. To transform the series itself, put the steps in PipelineForecaster."
    )


def resemblance(column: np.ndarray, y: np.ndarray) -> str | None:
    """Whether a column is ``y`` ("same"), gives it away ("rescaled"), or neither (None)."""
    # A copy rises and falls with y, which the first rows usually rule out.
    agreement = np.sign(np.diff(column[:32])) * np.sign(np.diff(y[:32]))
    if (agreement > 0).any() and (agreement < 0).any():
        return None
    if len(y) and column[0] == y[0] and (column == y).all():
        return "same"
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
