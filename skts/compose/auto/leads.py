"""What the other targets and the past covariates say of a target's future.

A VAR reads them. On the end of the data, it must beat both itself without them and the structural
model. Its share of each series and step then grows with the lead that it has shown.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skts.adjust.adjusted import Adjusted
from skts.base import BaseForecaster, Runner
from skts.base.adjustment import Adjustment, Predict, Removal
from skts.base.wrapper import fit_member
from skts.clock.keys import TARGET
from skts.distributions import Distribution, Mixture, Point, weighted_mean
from skts.evaluation.calibration import Calibration
from skts.forecasters.structural import StructuralForecaster
from skts.forecasters.structural.effects import StructuralEffects
from skts.forecasters.var import VARRegressor
from skts.forecasters.var.equations import Equations
from skts.history import Data, Panel, Segment, owners, steps_of

_STEPS, _ORIGINS, _MOST_SERIES, _HARMONICS = 24, 150, 300, 6
_HALF_GAIN = 0.3
"""The VAR gets half the weight where its rivals' squared errors are surely larger by this share."""


class TolerantVAR(VARRegressor):
    """Takes a series of any length. One that is too short to test gets no weight anyway."""

    def _fit_one(self, data: Segment, lags: int, where: str = "") -> Equations:
        rows = np.arange(-3 * (len(data) < 4), len(data)).clip(0)
        return super()._fit_one(replace(data, y=data.y[rows], X=data.X[rows]), lags)


@dataclass
class Waves(Adjustment[None]):
    """Leaves only these covariates, and adds sine waves for the seasons."""

    periods: list[float]
    names: list
    apart: bool = False
    """Whether to hide from the model that the series are targets of each other."""

    def remove(self, state: None, data: Data, origins: np.ndarray, predict: Predict) -> Removal:
        rates = [k / x for x in self.periods for k in range(1, min(int(x / 2), _HARMONICS) + 1)]
        angles, kept = 2 * np.pi * np.outer(steps_of(data), rates), data.layout.keeping(self.names)
        own = data.X[:, [data.layout.names.index(name) for name in self.names]]
        names = [*self.names, *(("wave", at) for at in range(2 * len(rates)))]
        X = np.hstack([own, np.sin(angles).round(9), np.cos(angles)])
        if self.apart and isinstance(data, Panel):
            data = replace(data, ids=data.ids.set_names([None] * data.ids.nlevels))
        return Removal(replace(data, X=X, layout=replace(kept, names=names)))


@dataclass
class Leads(Adjustment[object]):
    """Draws forecasts towards the VAR's. The state is the VAR's own."""

    name = "leads"
    structural: StructuralForecaster
    """Unfitted, with the user's settings."""
    model: BaseForecaster | None = None
    shares: np.ndarray | None = None
    """By series' number and step. The last row and column are 0, and stand for any later ones."""

    @staticmethod
    def may_exist(data: Data) -> bool:
        """Whether the data has anything that could lead, in few enough series to try."""
        has_others = TARGET in Panel.of(data).ids.names or bool(_numeric_past(data))
        return has_others and len(data.series) <= _MOST_SERIES

    def fit(self, data: Data) -> Removal:
        ends = data.starts + data.lengths
        cut = ends.max() - min(data.lengths.max() // 3, 10 * _ORIGINS)
        plan = data, np.clip(cut - data.starts, 1, data.lengths), 1, _ORIGINS
        if not (rival := Calibration(self.structural, *plan)).fits:
            return Removal(data)
        early = rival.fits[0][0]
        tests = [Calibration(_var(early, data, apart), *plan) for apart in (False, True)]
        if not all(test.fits for test in tests):
            return Removal(data)
        shares = _shares(np.array([test.errors(_STEPS) for test in (*tests, rival)]), rival.span)
        if not shares.any():
            return Removal(data)
        self.shares = np.zeros((data.series[-1] + 2, shares.shape[1] + 1))
        self.shares[data.series, :-1] = shares
        model = _var(early, data, False)
        if len(model.adjustments) > 1:  # The effects must come from all the data.
            model = _var(fit_member(self.structural, data)[0], data, False)
        self.model, state = fit_member(model, data)
        return Removal(data, state=state)

    def with_series(self, data: Panel) -> Self:
        return replace(self, model=self.model and Runner(self.model).with_series(data))

    def remove(self, state: object, data: Data, origins: np.ndarray, predict: Predict) -> Removal:
        if self.model is None or self.shares is None:
            return Removal(data)
        var = Runner(self.model)
        shares = self.shares.take(data.series[owners(data, origins)], axis=0, mode="clip")

        def restore(forecast: Distribution) -> Distribution:
            horizon = forecast.mean.shape[1]
            own = shares.take(np.arange(horizon), axis=1, mode="clip")
            if isinstance(forecast, Point):
                theirs = var.forecast(state, data, origins, horizon)
                return Point(weighted_mean([1 - own, own], [forecast.mean, theirs]))
            members = forecast, var.distribution(state, data, origins, horizon)
            return Mixture([1 - own, own], members, disagreement=0, on_widths=0)

        return Removal(data, restore, None if len(origins) else var.advance(state, data))


def _numeric_past(data: Data) -> list:
    return [name for name in data.layout.past if name not in data.layout.categories]


def _var(structural: BaseForecaster, data: Data, apart: bool) -> Adjusted:
    """An unfitted VAR. It learns numeric covariates itself, and more exactly than its rival."""
    assert isinstance(structural, StructuralForecaster)
    layout, past = data.layout, [] if apart else _numeric_past(data)
    known, effects = [name for name in layout.names if name not in layout.past], []
    if structural.holidays is not None or structural.effects or set(known) & set(layout.categories):
        known, effects = [], [StructuralEffects(structural)]
    model = TolerantVAR(past_covariates=past, series_id=structural.series_id)
    return Adjusted(model, [*effects, Waves(structural.season_lengths_, past + known, apart)])


def _shares(errors: np.ndarray, span: int) -> np.ndarray:
    """The VAR's share by series and step, from errors by (model, series, origin, step)."""
    known = np.isfinite(errors).all(axis=0)
    squares, counts = np.where(known, errors, 0) ** 2, known.sum(axis=1)
    # Forecasts of later steps overlap, so fewer of them are independent.
    independent = np.minimum(counts, span / np.arange(1, counts.shape[1] + 1))
    with np.errstate(all="ignore"):
        # The logarithm of a ratio of two mean squares, and its standard error.
        means = squares.sum(axis=2) / counts + 1e-300
        relative = squares / means[:, :, None]
        doubts = np.sqrt(((relative[1:] - relative[0]) ** 2).sum(axis=2) / counts / independent)
        doubts *= 1 + np.sqrt(2 * np.log(len(counts)))  # Among many series, some win by chance.
        gains = np.expm1((np.log(means[1:] / means[0]) - doubts).min(axis=0).clip(0, 50))
    return np.nan_to_num(gains**2 / (gains**2 + _HALF_GAIN**2)) * (independent >= 3)
