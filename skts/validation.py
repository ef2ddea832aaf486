"""Checks of parameters and numbers, and the size limits, shared by every estimator."""

import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from skts.hints import Seed, TableLike
from skts.parsing import parse_numbers

MAX_HORIZON = 1_000_000
"""The furthest that a forecast, a lag or a gap may reach, in steps."""

MAX_CELLS = 1_000_000_000
"""The most numbers in one table that skts builds (8 GB)."""

_QUIET = ContextVar("quiet", default=False)


class TooShortError(ValueError):
    """A series has fewer than the ``least`` observations that a model needs."""

    def __init__(self, message: str, least: int = 0) -> None:
        super().__init__(message)
        self.least = int(least)


class ParameterError(ValueError):
    """A parameter is invalid, whatever the data."""


def check_int(name: str, value: object, least: int = 1, most: int = MAX_HORIZON) -> int:
    """Return ``value`` as an int, or raise if it is not a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ParameterError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    if not least <= int(value) <= most:
        raise ParameterError(f"{name} must be from {least} to {most:,}, got {value}.")
    return int(value)


def check_jobs(n_jobs: object) -> None:
    """Raise unless ``n_jobs`` is None or a whole number."""
    if n_jobs is not None:
        check_int("n_jobs", n_jobs, -MAX_HORIZON)


def as_list(values: object) -> list[Any]:
    """A collection as a list, or a single value, such as a string, as a list of one."""
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]


def check_ints(name: str, values: object) -> list[int]:
    """Return one positive whole number, or a non-empty collection of them, as a list."""
    if not (listed := as_list(values)):
        raise ValueError(f"{name} is empty; give a whole number or a list of them.")
    return [check_int(name, value) for value in listed]


def check_choice(name: str, value: object, choices: Collection[Any]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if not (value is None or np.isscalar(value)) or value not in choices:
        raise ParameterError(
            f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}."
        )


def check_flag(name: str, value: object) -> bool:
    """Return ``value`` as a bool, or raise unless it is one."""
    check_choice(name, value, (True, False))
    return bool(value)


def check_fraction(name: str, value: object) -> float:
    """Return ``value`` as a float, or raise unless it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, such as 0.9; got {value!r}.")
    return float(value)


def check_quantiles(quantiles: object) -> np.ndarray:
    """Return one level, or a collection of different ones, as floats in the order given."""
    listed = list(quantiles) if np.iterable(quantiles) else [quantiles]
    levels = [check_fraction("Each of quantiles", level) for level in listed]
    if not levels or len(set(levels)) < len(levels):
        raise ValueError(f"quantiles must be different levels, such as [0.1, 0.9]: {quantiles!r}.")
    return np.array(levels)


def interval_levels(coverage: object) -> np.ndarray:
    """The two quantile levels at the ends of a central interval."""
    coverage = check_fraction("coverage", coverage)
    return np.array([1 - coverage, 1 + coverage]) / 2


def check_cells(what: str, cells: int) -> None:
    """Refuse a table that would not fit in memory, before it is allocated."""
    if cells > MAX_CELLS:
        raise ValueError(
            f"{what} would hold {cells:,} numbers, and the limit is {MAX_CELLS:,}. "
            "Ask for fewer, or work in parts."
        )


def check_length(
    model: object, n_observed: int, least: int, fix: str = "", where: str = ""
) -> None:
    """Raise, stating the least length, if a series is too short for ``model``."""
    if n_observed < least:
        raise TooShortError(
            f"{type(model).__name__} needs at least {least} observations{where}, but the series "
            f"has {n_observed} (n_samples={n_observed}). Give it a longer series"
            f"{f', or {fix}' if fix else ''}.",
            least,
        )


def as_floats(values: np.ndarray | pd.Series | pd.Index, name: str) -> np.ndarray:
    """Return an array or Series as float64, with NaN for missing values; may be a view."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if kind in "mM":
        raise ValueError(f"{name} holds times or durations ({values.dtype}); it must hold numbers.")
    if kind not in "fiub":
        floats = parse_numbers(np.asarray(values, dtype=object), name)
    elif isinstance(values, np.ndarray):
        floats = np.asarray(values, dtype=np.float64)
    elif isinstance(values.dtype, np.dtype):
        floats = values.to_numpy(np.float64)
    else:
        floats = values.to_numpy(np.float64, na_value=np.nan)
    if np.count_nonzero(np.isinf(floats)):
        row = np.argwhere(np.isinf(floats))[0][0]
        raise ValueError(
            f"{name} contains infinity in row {row}. Replace it with NaN to mark it as missing."
        )
    return floats


def read_weight(sample_weight: TableLike, n_rows: int) -> np.ndarray:
    """Check ``sample_weight`` and return it as floats."""
    weight = as_floats(np.asarray(sample_weight), "sample_weight")
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weight.shape}.")
    if not (weight >= 0).all() or not weight.any():
        raise ValueError("Every sample weight must be zero or more, and not all can be zero.")
    return weight


def read_seed(random_state: Seed) -> np.random.Generator:
    """The generator that a ``random_state`` stands for."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """Leave the estimator's attributes as they were if the block fails."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


@contextmanager
def quietly() -> Iterator[None]:
    """Silence ``warn`` in this thread. A filter of ``warnings`` would act on the whole process."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def is_quiet() -> bool:
    """Whether this is inside ``quietly``, as a model's trial runs on its own training data are."""
    return _QUIET.get()


def warn(message: str) -> None:
    """Issue a UserWarning that points at the user's line, outside skts and scikit-learn."""
    if is_quiet():
        return
    frame, level = sys._getframe(), 1
    inner = ("skts.", "sklearn.", "joblib.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(inner):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
