"""The public estimator."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from skts.arrays import chunks, groups
from skts.base import WindowForecaster
from skts.base.adjustment import Parts
from skts.base.parts import with_seasons
from skts.clock.keys import in_series
from skts.distributions import Distribution, Normal
from skts.forecasters.var.equations import Equations, lags_by_aic
from skts.hints import Freq, SeriesId
from skts.history import Data, Needs, Panel, Segment, owners
from skts.history.segment import LONE
from skts.preprocessing.wide import HOLE_STEPS, WideOrigins, targets_of, widen
from skts.validation import ParameterError, as_list, check_cells, check_int, check_length

_MOST_SLOPES = 240
"""In one equation, if the lags are not given. The time of a fit grows with its cube."""


class VARRegressor(WindowForecaster):
    """Vector autoregression: each target is a linear function of the last values of all.

    A target with too few values in a row, such as a yearly one among quarterly ones, is a random
    walk. Unless ``shrinkage=0``, intervals allow for the error of the estimates.

    Parameters
    ----------
    lags : int, optional
        The number of lags. None takes as many as the data can feed, and leaves it to the shrinkage
        to weaken them; with ``shrinkage=0`` it takes the number with the least AIC.
    shrinkage : "auto" or float, default="auto"
        The pull towards a random walk for each target, which is stronger on older lags. ``"auto"``
        chooses it from the data, apart for a target's own lags and for the others'. 0 is least
        squares, and 25 is the usual Minnesota prior.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin. They are forecast with the targets.
    series_id : str or list of str, optional
        The columns or index levels that name each row's series. Each gets its own coefficients.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    lags_ : int
        The number of lags.
    coef_ : DataFrame
        A column for each equation, and a row for each lag, each covariate and the intercept.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skts import VARRegressor
    >>> orders = pd.Series(np.random.default_rng(0).integers(100, size=60))
    >>> y = pd.DataFrame({"orders": orders, "deliveries": orders.shift(2)})
    >>> orders[-2:].tolist()
    [95, 65]
    >>> VARRegressor().fit(None, y).forecast(2)["deliveries"].round().tolist()
    [95.0, 65.0]
    """

    _uses_covariates = _reads_targets = _is_joint = True
    _is_scenario = False

    def __init__(
        self,
        lags: int | None = None,
        *,
        shrinkage: float | str = "auto",
        past_covariates: Sequence[Hashable] | None = None,
        series_id: SeriesId = None,
        freq: Freq = None,
    ) -> None:
        self.lags = lags
        self.shrinkage = shrinkage
        self.past_covariates = past_covariates
        self.series_id = series_id
        self.freq = freq

    @property
    def coef_(self) -> pd.DataFrame:
        """The coefficients; for many series, under the id of each."""
        record, tables = self._fitted_record(), {}
        wide = widen(record.data(), self._names)
        names = [*("y" if name is None else name for name in self._names), *record.layout.past]
        for number, own in self._systems.items():
            rows = [f"{name}_lag_{lag}" for lag in range(own.lags, 0, -1) for name in names]
            values = np.vstack([own.slopes, own.effects, own.intercept])
            rows += [*wide.layout.names, "intercept"]
            tables[wide.ids[number]] = pd.DataFrame(values, rows, names)
        return tables[None] if None in tables else pd.concat(tables)

    @property
    def _needs(self) -> Needs:
        past = () if self.past_covariates is None else tuple(as_list(self.past_covariates))
        return super()._needs._replace(past=past, hole_covariates=True)

    def _learn(self, data: Panel) -> None:
        given = self.shrinkage
        if given != "auto" and not (isinstance(given, Real) and 0 <= float(given) < np.inf):
            raise ParameterError(f"shrinkage must be 'auto', 0 or a positive number: {given!r}.")
        self._names = targets_of(data)
        wide = widen(data, self._names)
        self.lags_ = self._choose_lags(wide.segment(int(wide.lengths.argmax())))
        self._n_context, self._systems = self.lags_ + HOLE_STEPS, self._fit_each(wide)

    def _choose_lags(self, data: Segment) -> int:
        if self.lags is not None:
            return check_int("lags", self.lags)
        length, size = data.y.shape
        most = round(12 * (length / 100) ** 0.25)  # Schwert's rule, as in statsmodels.
        if self.shrinkage != 0:
            most = max(most, data.season_length(None) + 1)
            return max(min(most, length // (2 * size + 2), _MOST_SLOPES // size), 1)
        most = max(min(most, (length - size - data.X.shape[1] - 2) // (size + 1)), 1)
        return lags_by_aic(data.y, data.X, most) if most > 1 else 1

    def _fit_one(self, data: Segment, lags: int, where: str = "") -> Equations:
        if self.lags is None:
            lags = min(lags, max(len(data) // 2, 1))
        n_slopes = lags * data.y.shape[1] + data.X.shape[1]
        least = lags + 2 + n_slopes * (self.shrinkage == 0)
        check_length(self, len(data), least, "use fewer lags or more shrinkage", where)
        check_cells("The lag table", n_slopes * max(len(data), n_slopes))
        shrinkage = None if isinstance(self.shrinkage, str) else self.shrinkage
        return Equations.fit(data.y, data.X, lags, shrinkage)

    def _fit_each(self, wide: Panel) -> dict[int, Equations]:
        ids = None if wide.ids is LONE else wide.ids
        return {
            number: self._fit_one(wide.segment(at), self.lags_, in_series(ids, number))
            for at, number in enumerate(wide.series.tolist())
        }

    def _with_series(self, data: Panel) -> Self:
        model = copy(self)
        model._systems = self._systems | self._fit_each(widen(data, self._names))
        return model

    def _for_scenario(self) -> Self:
        model = copy(self)
        model._is_scenario = True
        return model

    def _parts(self, state: Any, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        season, whole = data.layout.season_length(), partial(super()._parts, state)
        return with_seasons(whole, [season] * (season <= self.lags_), data, origins, horizon)

    def _expected(
        self, asked: WideOrigins, horizon: int
    ) -> Iterator[tuple[np.ndarray, Equations, np.ndarray, np.ndarray]]:
        """Batches of origins with the same holes, their system, and the results of ``expect``."""
        wide = asked.wide
        numbers = wide.series[owners(wide, asked.rows)]
        for own in groups(numbers):
            system = self._systems[numbers[own[0]]]
            width = (self._n_context + horizon) * (wide.y.shape[1] + wide.X.shape[1])
            for some in (own[part] for part in chunks(len(own), width)):
                values, rows = asked.windows(some, system.lags, horizon, self._is_scenario)
                values[:, : system.lags] = np.nan_to_num(values[:, : system.lags])
                # Start from the last run of whole steps: no earlier value can add to it.
                holes = np.isnan(values[:, :-horizon]).any(axis=2).cumsum(axis=1)
                inside = holes[:, system.lags - 1 :].copy()
                inside[:, 1:] -= holes[:, :HOLE_STEPS]
                starts, by_holes = HOLE_STEPS - inside[:, ::-1].argmin(axis=1), defaultdict(list)
                for at, start in enumerate(starts):
                    by_holes[np.isnan(values[at, start:]).tobytes()].append(at)
                for alike in by_holes.values():
                    steps = alike, slice(starts[alike[0]], None)
                    mean, settled = system.expect(values[steps], wide.X[rows[steps]])
                    yield some[alike], system, mean[:, -horizon:], settled

    def _forecast_window(self, data: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        asked = WideOrigins.of(data, origins, self._names)
        means = np.empty((len(asked.rows), horizon, asked.wide.y.shape[1]))
        for some, _, mean, _ in self._expected(asked, horizon):
            means[some] = mean
        return means[asked.position, :, asked.channel]

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        asked = WideOrigins.of(data, origins, self._names)
        sources: dict[int, tuple[Equations, np.ndarray]] = {}
        means, stds = np.empty((2, len(asked.rows), horizon, asked.wide.y.shape[1]))
        freedom = np.empty(means[:, 0].shape)
        for some, system, mean, settled in self._expected(asked, horizon):
            freedom[some] = system.freedom
            means[some], stds[some] = mean, system.deviations(settled)[-horizon:]
            sources |= dict.fromkeys(some.tolist(), (system, settled))
        position, channel = asked.position, asked.channel

        def simulate(rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
            # One target's shocks are too few for all the channels, so they serve as a seed.
            rng, paths = np.random.default_rng(shocks[0].view(np.uint64)), {}
            for at in np.unique(position[rows]):
                system, settled = sources[at]
                paths[at] = means[at] + system.noise(settled, len(shocks), rng)[:, -horizon:]
            return np.array([paths[position[row]][..., channel[row]] for row in rows])

        mean, std = means[position, :, channel], stds[position, :, channel]
        return _JointNormal(mean, std, simulate, freedom[position, channel])


class _JointNormal(Normal):
    """The paths with the same number belong together, so they must not be shuffled."""

    def samples(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        return self.paths(np.arange(len(self.mean)), rng.standard_normal((n_samples, 1)))
