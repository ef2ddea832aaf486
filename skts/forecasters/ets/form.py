"""The form of a model of exponential smoothing: its error, trend and season."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

NONE, ADDITIVE, MULTIPLICATIVE, DAMPED, THETA = range(5)
_CODES = {None: NONE, "add": ADDITIVE, "mul": MULTIPLICATIVE, "damped": DAMPED, "theta": THETA}
_LETTERS = {None: "N", "add": "A", "mul": "M", "damped": "Ad", "theta": "theta"}
_N_PARAMETERS = {None: 3, "theta": 4, "add": 5, "damped": 6}


class Form(NamedTuple):
    """Everything about a model but its numbers."""

    error: str
    trend: str | None
    """Also ``"theta"``: a fixed slope, with a fixed season."""
    seasonal: str | None
    theta: float | None = None
    """None estimates it."""

    @property
    def name(self) -> str:
        """The usual name, such as ``ETS(M,Ad,M)``."""
        return f"ETS({','.join(_LETTERS[part] for part in self[:3])})"

    @property
    def scales(self) -> bool:
        """Whether the season is multiplicative."""
        return self.seasonal == "mul"

    def least_length(self, period: int) -> float:
        """The observations that leave something over after the initial state."""
        plain = {None: 1, "theta": 1, "add": 4, "damped": 5}[self.trend]
        if not self.seasonal:
            return plain
        return max(plain, 2 * period, period + 3) if period > 1 else np.inf


class Codes(NamedTuple):
    """Some forms as arrays, for compiled code."""

    relative: np.ndarray
    """Whether the error is multiplicative."""
    trend: np.ndarray
    seasonal: np.ndarray
    scales: np.ndarray
    """Whether the season is multiplicative."""
    n_parameters: np.ndarray
    """Sigma included, but not the seasonal pattern."""


@lru_cache(maxsize=1024)
def codes(forms: tuple[Form, ...]) -> Codes:
    """The arrays are shared: never write to them."""
    error, trend, seasonal = np.array([[_CODES[part] for part in f[:3]] for f in forms]).T.copy()
    counts = np.array([_N_PARAMETERS[form.trend] + bool(form.seasonal) for form in forms])
    return Codes(error == MULTIPLICATIVE, trend, seasonal, seasonal == MULTIPLICATIVE, counts)
