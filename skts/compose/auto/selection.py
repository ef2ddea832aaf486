"""Weigh the members by their errors on the end of the data, which they have not seen.

A member's log odds fall in proportion to the logarithm of its pinball loss, as far as there are
independent forecasts to show it. That is done apart for *near* steps and for *far* ones. One
series' errors count by themselves only where they differ widely.
"""

from typing import NamedTuple

import numpy as np

from skts.adjust.adjusted import Adjusted
from skts.base import BaseForecaster
from skts.compose.auto.candidates import Task, member
from skts.compose.hedging import tilts
from skts.evaluation.calibration import Calibration
from skts.evaluation.scales import mase_scales
from skts.forecasters.boosted.learner import n_held_out
from skts.forecasters.structural import StructuralForecaster
from skts.history import Data, Panel

_LEVELS = np.linspace(0.1, 0.9, 5)
_MAX_ORIGINS, _MAX_SERIES = 60, 200
_SHARPNESS = 8.0
"""With enough evidence, a loss that is 10% higher halves the odds."""
_PRIOR_FORECASTS = 3.0
"""The independent forecasts at which the evidence of all series counts half."""


class Evidence(NamedTuple):
    """What is added to the log odds. The last two axes are the member, and near or far."""

    shared: np.ndarray
    series: np.ndarray
    own: np.ndarray
    """For each of the ``series`` that were tested."""
    errors: np.ndarray
    """Each member's pinball loss, in units of the usual change."""

    @classmethod
    def none(cls, n_members: int) -> "Evidence":
        """That of no test."""
        nothing = np.zeros((0, n_members, 2))
        return cls(nothing.sum(axis=0), np.zeros(0, np.intp), nothing, np.full(n_members, np.nan))


def farness(n_steps: int, horizon: int) -> np.ndarray:
    """How far each step counts as far, from 0 at the first to 1 at the ``horizon``."""
    return np.minimum(np.log(np.arange(1, n_steps + 1)) / np.log(max(horizon, 2)), 1)


def gather_evidence(
    names: list[str], task: Task, fitted: dict[str, BaseForecaster], data: Data
) -> Evidence:
    """Backtest the members, of which the structural and the learned one are ``fitted``."""
    panel, span = Panel.of(data), n_held_out(data, task.horizon)
    cuts = np.maximum(panel.bounds[1:] - span, panel.bounds[:-1])
    scales = mase_scales(panel.y, panel.bounds[:-1], cuts, task.season)
    chosen = (panel.lengths >= 2 * span) & (scales > 0)
    chosen &= chosen.cumsum() % (chosen.sum() // _MAX_SERIES + 1) == 0
    if not chosen.any():
        return Evidence.none(len(names))
    sample = panel.only(chosen) if data is panel else data
    plan = sample, sample.lengths - span, 1, max(_MAX_ORIGINS // chosen.sum(), 3)
    backtests = [Calibration(fitted["structural"], *plan)]
    for name in names[1:] if backtests[0].fits else ():
        early = backtests[0].fits[0][0]
        assert isinstance(early, StructuralForecaster)
        model = member(name, task, early, sample)
        if isinstance(learned := fitted.get(name), Adjusted):
            model.estimator = learned.estimator_.before_the_end()
        backtests.append(Calibration(model, *plan))
    if not all(backtest.fits for backtest in backtests):
        return Evidence.none(len(names))
    losses = np.array([backtest.losses(task.horizon, _LEVELS) for backtest in backtests])
    return _evidence(losses / scales[chosen, None, None], sample.series, span, task.horizon)


def _evidence(losses: np.ndarray, series: np.ndarray, span: int, horizon: int) -> Evidence:
    """``losses`` has the axes (member, series, origin, step)."""
    known, far = np.isfinite(losses).all(axis=0), farness(losses.shape[-1], horizon)
    losses = np.where(known, losses, 0)
    # An exact fit, with a loss of 0, must not make all other losses look infinite.
    totals = (
        losses.sum(axis=2).swapaxes(0, 1) @ np.column_stack([(1 - far) ** 2, far + 1e-9]) + 1e-9
    )
    relative = totals / totals.mean(axis=1, keepdims=True)
    shared = np.log(relative.mean(axis=0))
    # Errors at near steps overlap less. Series share their shocks in part.
    n_own = span / losses.shape[-1] * np.array([3, 1])
    n_all = n_own * len(series) ** 0.5
    own = tilts(np.log(relative), axis=1) * n_own / (n_own + 1)
    errors = losses.sum(axis=(1, 2, 3)) / max(known.sum(), 1)
    return Evidence(-_SHARPNESS * shared * n_all / (n_all + _PRIOR_FORECASTS), series, own, errors)
