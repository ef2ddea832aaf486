"""Arcsin scaling."""

from typing import Any

import numpy as np

from skts.clock import Rows
from skts.clock.frequency import parse_freq
from skts.preprocessing.invertible import SeriesStep
from skts.validation import check_flag, check_fraction


class ArcsinScaler(SeriesStep):
    """Scale each column into [-1, 1] and take its arcsin, which stretches the extremes.

    Outside the training range the curve goes on as a straight line, so nothing is clipped and
    every value can be recovered.

    Parameters
    ----------
    margin : float, default=0.1
        The training range is mapped to ``±(1 - margin)``, clear of the arcsin's vertical ends.
    unfold : bool, default=False
        Use ``arcsin(x / peak)`` before the highest training value and ``pi`` minus that from it
        on, which turns one rise and fall into a single rise. A value above the peak is an error.
    freq : str or offset, optional
        With ``unfold``, the frequency, if it is not the commonest step.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_columns,)
        The arcsin is taken of ``(x - center_) / scale_``.
    peak_step_ : ndarray of shape (n_columns,)
        With ``unfold``, the step of the peak.

    Examples
    --------
    >>> from skts import ArcsinScaler
    >>> ArcsinScaler(unfold=True).fit_transform([[1.0], [2.0], [1.0]]).ravel().round(2)
    array([0.52, 1.57, 2.62])
    """

    def __init__(self, margin: float = 0.1, unfold: bool = False, *, freq: Any = None) -> None:
        self.margin = margin
        self.unfold = unfold
        self.freq = freq

    @property
    def _has_clock(self) -> bool:
        return check_flag("unfold", self.unfold)

    def _fit(self, values: np.ndarray) -> None:
        self._edge = 1 - check_fraction("margin", self.margin)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        self._columns.check_observed(high)
        parse_freq(self.freq)
        if self.unfold:
            self.center_, self.scale_ = np.zeros_like(high), np.where(high == 0, 1, high)
            self.peak_step_ = np.nanargmax(values, axis=0)
            self._check_representable(values)
            return
        self.center_, half = low / 2 + high / 2, high / 2 - low / 2
        self.scale_ = np.where(half > 0, half, np.where(high, np.abs(high), 1)) / self._edge

    def _check_representable(self, values: np.ndarray) -> None:
        if (beyond := np.abs(values) > self.scale_ * (1 + 1e-12)).any():
            peak = np.broadcast_to(self.scale_, values.shape)[beyond][0]
            raise ValueError(
                f"unfold=True cannot represent {values[beyond][0]:g}, which is larger in size than "
                f"the training peak {peak:g}. Use unfold=False, which takes any value."
            )

    def transform_at(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Transform an array whose last axis is the columns.

        Parameters
        ----------
        values : ndarray
            The values.
        steps : ndarray
            The step of each value, counted from the first training row, for ``unfold``.

        Returns
        -------
        ndarray
        """
        scaled = (values - self.center_) / self.scale_
        if self._clock:
            self._check_representable(values)
            angle = np.arcsin(np.clip(scaled, -1, 1))
            return np.where(steps < self.peak_step_, angle, np.pi - angle)
        inside = np.clip(scaled, -self._edge, self._edge)
        return np.arcsin(inside) + (scaled - inside) / np.sqrt(1 - self._edge**2)

    def _transform(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.transform_at(values, steps[:, None])

    def _inverse(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        if self._clock:
            return self.scale_ * np.sin(values)
        inside = np.clip(values, -np.arcsin(self._edge), np.arcsin(self._edge))
        scaled = np.sin(inside) + (values - inside) * np.sqrt(1 - self._edge**2)
        return self.center_ + self.scale_ * scaled
