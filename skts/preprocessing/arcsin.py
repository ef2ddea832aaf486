"""Arcsin scaling."""

import numpy as np

from skts.arrays import NEVER
from skts.clock import Placement, Rows
from skts.clock.frequency import parse_freq
from skts.hints import Freq, SeriesId
from skts.preprocessing.invertible import SeriesStep
from skts.validation import check_flag, check_fraction


class ArcsinScaler(SeriesStep):
    """Scale each column into [-1, 1] and take its arcsin, which stretches the extremes.

    Outside the training range the curve goes on as a straight line, so nothing is clipped and
    every value can be recovered. Each of many series has its own range, and one that ``fit`` did
    not see gets the range of them all.

    Parameters
    ----------
    margin : float, default=0.1
        The training range is mapped to ``±(1 - margin)``, clear of the arcsin's vertical ends.
    unfold : bool, default=False
        Use ``arcsin(x / peak)`` before the highest training value and ``pi`` minus that from it
        on, which turns one rise and fall into a single rise. A later value beyond the peak
        counts as the peak.
    series_id : str or list of str, optional
        The columns that tell many series apart. Index levels beside the times need no naming.
    freq : str or offset, optional
        With ``unfold``, the frequency, if it is not the commonest step.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_columns,) or (n_series, n_columns)
        The arcsin is taken of ``(x - center_) / scale_``.
    peak_step_ : ndarray of the same shape
        With ``unfold``, the step of the peak.

    Examples
    --------
    >>> from skts import ArcsinScaler
    >>> ArcsinScaler(unfold=True).fit_transform([[1.0], [2.0], [1.0]]).ravel().round(2)
    array([0.52, 1.57, 2.62])
    """

    def __init__(
        self,
        margin: float = 0.1,
        unfold: bool = False,
        *,
        series_id: SeriesId = None,
        freq: Freq = None,
    ) -> None:
        self.margin = margin
        self.unfold = unfold
        self.series_id = series_id
        self.freq = freq

    @property
    def _has_clock(self) -> bool:
        return check_flag("unfold", self.unfold)

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        self._edge = 1 - check_fraction("margin", self.margin)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        self._columns.check_observed(high)
        parse_freq(self.freq)
        if self._ids is not None:
            self._of_all = (*self._center_and_scale(low, high), np.full(len(low), NEVER))
            lows, highs = np.full((2, len(self._ids), len(low)), np.nan)
            for column, own_lows, own_highs in zip(values.T, lows.T, highs.T):
                np.fmin.at(own_lows, placed.series, column)
                np.fmax.at(own_highs, placed.series, column)
            low, high = np.where(np.isnan(lows), low, lows), np.where(np.isnan(highs), high, highs)
        self.center_, self.scale_ = self._center_and_scale(low, high)
        if self.unfold:
            self._fit_peaks(values, placed, low, high)

    def _center_and_scale(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.unfold:
            return np.zeros_like(high), np.where(high == 0, 1, high)
        half = high / 2 - low / 2
        scale = np.where(half > 0, half, np.where(high, np.abs(high), 1))
        return low / 2 + high / 2, scale / self._edge

    def _fit_peaks(
        self, values: np.ndarray, placed: Placement, low: np.ndarray, high: np.ndarray
    ) -> None:
        if (beyond := -low > self.scale_ * (1 + 1e-12)).any():
            raise ValueError(
                f"unfold=True cannot represent {low[beyond][0]:g}, which is larger in size than "
                f"the training peak {high[beyond][0]:g}. Use unfold=False, which takes any value."
            )
        self.peak_step_ = np.full(high.shape, NEVER)
        rows, columns = np.nonzero(values == np.atleast_2d(high)[placed.series])
        cells = placed.series[rows], columns
        np.minimum.at(np.atleast_2d(self.peak_step_), cells, placed.steps[rows])

    def _parameters(self, series: np.ndarray | None) -> list[np.ndarray]:
        """The center, the scale and, with ``unfold``, the step of the peak, for these rows."""
        own = [self.center_, self.scale_, *([self.peak_step_] if self._clock else [])]
        if self._ids is None or series is None:
            return own
        series = np.minimum(series, len(self._ids))
        return [np.vstack(pair)[series] for pair in zip(own, self._of_all)]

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
        return self._angles(values, steps, self._parameters(None))

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        return self._angles(values, placed.steps[:, None], self._parameters(placed.series))

    def _angles(
        self, values: np.ndarray, steps: np.ndarray, parameters: list[np.ndarray]
    ) -> np.ndarray:
        center, scale, *peak_step = parameters
        scaled = (values - center) / scale
        if peak_step:
            angle = np.arcsin(np.clip(scaled, -1, 1))
            return np.where(steps < peak_step[0], angle, np.pi - angle)
        inside = np.clip(scaled, -self._edge, self._edge)
        return np.arcsin(inside) + (scaled - inside) / np.sqrt(1 - self._edge**2)

    def _inverse(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        center, scale = self._parameters(self._place_by_id(rows).series)[:2]
        if self._clock:
            return scale * np.sin(values)
        inside = np.clip(values, -np.arcsin(self._edge), np.arcsin(self._edge))
        scaled = np.sin(inside) + (values - inside) * np.sqrt(1 - self._edge**2)
        return center + scale * scaled
