"""Weigh the members by their errors on the end of the data, which they have not seen."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from skts.base import BaseForecaster, Runner
from skts.base.wrapper import fit_member
from skts.compose.auto.candidates import Contender
from skts.compose.weighing import weigh
from skts.evaluation.scales import mase_scales
from skts.forecasters.boosted import BoostedForecaster
from skts.history import Data, Panel
from skts.validation import TooShortError, quietly

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MAX_ORIGINS = 60
_MAX_SERIES, _MIN_SERIES = 200, 12
_BUDGET = 0.8
"""The seconds, by the candidates' rule of thumb, for fitting them to the sample."""
_MIN_WEIGHT = 0.12
"""A member with less adds more noise and time than accuracy."""
_RESERVE, _NEAR = 0.02, 1.3
"""The weight of a runner-up whose error is within this multiple of the learned model's."""
_REFIT_GAIN = 0.97
"""The learned model is judged on an early fit, about this much worse than the final one."""
_FREE_SECONDS, _MIN_GAIN = 2.0, 0.015
"""Members that cost a panel more time than this must lower its error by this share."""


class Score(NamedTuple):
    """A member's weight, its pinball loss, and an addition to the reason in ``selection_``."""

    weight: float
    error: float = np.nan
    remark: str = ""


def score_members(
    tried: dict[str, Contender], learned: BoostedForecaster | None, data: Data, horizon: int
) -> dict[str, Score]:
    """``learned`` is the fitted BoostedForecaster, if it is among the candidates."""
    if learned and learned._has_marked_calendar and "intermittent" in tried:
        # The errors of single series hardly show the harm, but those of any total would.
        flat = Score(0.0, remark="; its flat forecast would blur the series' shared calendar")
        others = {name: each for name, each in tried.items() if name != "intermittent"}
        return {"intermittent": flat} | score_members(others, learned, data, horizon)
    errors, n_independent = _held_out_errors(tried, learned, data, horizon)
    prior = np.array([each.prior for each in tried.values()])
    if not errors.size:
        shares = prior / prior.sum()
        return {
            name: Score(x, remark="; too little data to judge it")
            for name, x in zip(tried, shares.tolist())
        }
    asymmetry = np.repeat(2 * LEVELS - 1, errors.shape[1] // len(LEVELS))

    def pinball(errors: np.ndarray) -> np.ndarray:
        return (np.abs(errors) + asymmetry * errors).mean(axis=-1) / 2

    is_learned, losses = np.array(list(tried)) == "boosted", pinball(errors)
    errors[is_learned] *= _REFIT_GAIN
    weights = weigh(errors, prior, n_independent, asymmetry)
    weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
    remarks = np.where(weights > 0, "", "; the others forecast better")
    if len(data.series) == 1 and not weights[~is_learned].any():
        reserve = np.where(is_learned, np.inf, losses).argmin()
        if losses[reserve] < _NEAR * losses.min():
            weights[reserve], remarks[reserve] = _RESERVE, "; kept for far steps"
    seconds = len(data.series) * np.array([each.seconds for each in tried.values()]) * (weights > 0)
    if learned is not None and seconds.sum() > _FREE_SECONDS:
        blend = weights[weights > 0] @ errors[weights > 0] / weights.sum()
        if pinball(blend) > (1 - _MIN_GAIN) * pinball(errors[is_learned]).item():
            weights[seconds > 0] = 0
            remarks = np.where(seconds > 0, "; too little gain for its time", remarks)
    if isinstance(data, Panel):  # The learned model alone serves a series that is new or short.
        weights[is_learned] = np.maximum(weights[is_learned], _MIN_WEIGHT)
        remarks[is_learned] = ""
    columns = weights / weights.sum(), losses, remarks
    return dict(zip(tried, map(Score, *(column.tolist() for column in columns))))


def _held_out_errors(
    tried: dict[str, Contender], learned: BoostedForecaster | None, data: Data, horizon: int
) -> tuple[np.ndarray, float]:
    """A row of errors for each candidate, by level; and the ``n_independent`` of their holdout."""
    early, n_held_out = None, min(len(data) // 3, 4 * horizon)
    if learned is not None:
        early, n_held_out = learned._held_out()
    holdout = Holdout.of(data, n_held_out, horizon, sum(each.seconds for each in tried.values()))
    if holdout is None:
        return np.zeros(0), 0.0
    try:
        models = [
            early if early and name == "boosted" else holdout.fitted(each.estimator)
            for name, each in tried.items()
        ]
    except TooShortError:
        return np.zeros(0), 0.0
    errors = np.array([holdout.errors(model) for model in models])
    errors = errors[:, :, ~np.isnan(errors).any(axis=(0, 1))]
    return errors.reshape(len(tried), -1), holdout.n_independent


class Holdout(NamedTuple):
    """A sample of the series, and origins in their last ``n_held_out`` steps."""

    data: Panel
    lone: bool
    n_held_out: int
    origins: np.ndarray
    horizon: int
    scales: np.ndarray
    """The usual change of each origin's series, so that no series outweighs the rest."""

    @classmethod
    def of(cls, data: Data, n_held_out: int, horizon: int, seconds: float) -> "Holdout | None":
        """None if no series is long enough. ``seconds`` is the candidates' cost for each series."""
        panel = Panel.of(data)
        firsts = panel.bounds[:-1]
        cuts = np.maximum(panel.bounds[1:] - n_held_out, firsts)
        scales = mase_scales(panel.y, firsts, cuts, panel.layout.season_length())
        usable = np.flatnonzero((cuts - firsts >= max(n_held_out, 6)) & (scales > 0))
        if not len(usable) or not n_held_out:
            return None
        most = int(np.clip(_BUDGET / max(seconds, 1e-9), _MIN_SERIES, _MAX_SERIES))
        chosen = np.zeros(len(firsts), bool)
        chosen[usable[_evenly_spaced(len(usable), most)]] = True
        sample, horizon = panel.only(chosen), min(horizon, n_held_out)
        ahead = _evenly_spaced(n_held_out - horizon + 1, max(_MAX_ORIGINS // len(sample.series), 3))
        origins = (sample.bounds[1:, None] - n_held_out + ahead).ravel()
        # After a missing value, a step is further ahead than its number says.
        kept = ~np.isnan(sample.y[origins - 1])
        if not kept.any():
            return None
        own = scales[chosen].repeat(len(ahead))
        return cls(sample, data is not panel, n_held_out, origins[kept], horizon, own[kept])

    @property
    def n_independent(self) -> float:
        """Roughly how many unrelated forecasts this is. Series share their shocks in part."""
        return self.n_held_out / self.horizon * len(self.data.series) ** 0.5

    def fitted(self, estimator: BaseEstimator) -> BaseForecaster:
        """A copy of ``estimator`` that has seen the sample, but not its end."""
        earlier = self.data.head(self.data.lengths - self.n_held_out)
        with quietly():
            return fit_member(estimator, self._view(earlier))[0]

    def errors(self, model: BaseForecaster) -> np.ndarray:
        """Values less quantiles, scaled, as (level, origin x step); NaN if either is unknown."""
        data = Runner(model).own_columns(self._view(self.data))
        with quietly(), np.errstate(all="ignore"):
            distribution = Runner(model).distribution(None, data, self.origins, self.horizon)
            quantiles = distribution.quantiles(LEVELS)
        actual = self.data.y[self.origins[:, None] + np.arange(self.horizon)]
        errors = (actual[:, None] - quantiles) / self.scales[:, None, None]
        return errors.swapaxes(0, 1).reshape(len(LEVELS), -1)

    def _view(self, data: Panel) -> Data:
        return data.segment(0) if self.lone else data


def _evenly_spaced(size: int, most: int) -> np.ndarray:
    """Up to ``most`` positions below ``size``, from first to last."""
    return np.unique(np.linspace(0, size - 1, min(size, most)).round().astype(np.intp))
