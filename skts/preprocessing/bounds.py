"""Bounds as a series step."""

import numpy as np

from skts.adjust.bounds import Bounds, Limits
from skts.clock import Placement, Rows
from skts.hints import SeriesId
from skts.preprocessing.invertible import SeriesStep


class BoundsTransformer(SeriesStep):
    """Keep a pipeline's forecasts inside bounds, which they approach smoothly.

    Values in the training range stay as they are. The gap from there to a bound is stretched, and
    the inverse draws any number back inside. Put this step first, where ``y`` has its own units.

    Parameters
    ----------
    bounds : (low, high), default=(None, None)
        What no value or forecast can pass. Either may be None.
    series_id : str or list of str, optional
        The columns that tell many series apart, which are passed on as they are.

    Attributes
    ----------
    data_min_, data_max_ : ndarray of shape (n_columns,)
        The training range.

    Examples
    --------
    >>> from skts import BoundsTransformer
    >>> step = BoundsTransformer((0, 100)).fit([[40], [70]])
    >>> step.inverse_transform([[60], [100], [130], [999]]).ravel().round()
    array([ 60.,  91.,  99., 100.])
    """

    def __init__(self, bounds: Limits = (None, None), *, series_id: SeriesId = None) -> None:
        self.bounds = bounds
        self.series_id = series_id

    @property
    def _has_clock(self) -> bool:
        return False

    def _fit(self, values: np.ndarray, placed: Placement) -> None:
        self.data_min_, self.data_max_ = np.fmin.reduce(values), np.fmax.reduce(values)

    def _fit_targets(self, values: np.ndarray, targets: np.ndarray) -> None:
        super()._fit_targets(values, targets)
        # Beside a y, the other columns are covariates, to which its bounds do not apply.
        self._bounded = list(self._copied if targets.size else range(values.shape[1]))
        if self._bounded and np.isnan(self.data_min_[self._bounded]).all():
            raise ValueError("BoundsTransformer needs an observed value, but all are NaN.")
        self._check(np.array([self.data_min_, self.data_max_]))

    def _check(self, values: np.ndarray) -> Bounds:
        bounds, own = Bounds.of(self.bounds), values[:, self._bounded]
        if (outside := bounds.excludes(own)).any():
            name = self._columns.names[self._bounded[outside.any(axis=0).argmax()]]
            raise bounds.error(f"Column {name!r} holds {own.T[outside.T][0]}")
        return bounds

    def _transform(self, values: np.ndarray, placed: Placement) -> np.ndarray:
        result, stretched = values.copy(), self._check(values).stretch(values, *self._range)
        result[:, self._bounded] = stretched[:, self._bounded]
        return result

    def _inverse(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        result, bent = values.copy(), Bounds.of(self.bounds).bend(values, *self._range)
        result[:, self._bounded] = bent[:, self._bounded]
        return result

    @property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.data_min_, self.data_max_
