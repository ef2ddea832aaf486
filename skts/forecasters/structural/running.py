"""Run a fitted structure through later rows: its state after them, and forecasts on the way."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from skts.adjust.bounds import extremes_after, extremes_before
from skts.forecasters.structural.closures import stay_closed
from skts.forecasters.structural.design import Frame
from skts.forecasters.structural.scales import Scale
from skts.forecasters.structural.spread import Blend, Outlook
from skts.forecasters.structural.structure import Parameters
from skts.forecasters.structural.tracking import MEMORY_SIZE, Residuals, follow

_DOUBT = 0.25
"""The share by which a holiday's effect varies from year to year, as does a slope outside the
range that was seen."""


class RunState(NamedTuple):
    """Each array has a row for each series."""

    memory: np.ndarray
    """The filter's, on each scale."""
    echoes: np.ndarray
    sales: np.ndarray
    """The count of the latest values other than 0 in each closed cell."""
    extremes: np.ndarray


class Run:
    """One pass through the rows of a frame."""

    def __init__(
        self,
        scales: list[Scale],
        frame: Frame,
        own: Parameters,
        state: RunState | None,
        origins: np.ndarray,
        horizon: int,
    ) -> None:
        data, traits, rhythm = frame.data, own.traits, frame.rhythm
        if state is None:
            memory = np.zeros((len(data.series), len(scales), MEMORY_SIZE + sum(rhythm.slots)))
            extremes = np.tile([np.inf, -np.inf], (len(data.series), 1))
            state = RunState(memory, frame.echoes, np.zeros(traits.closed.shape, np.int8), extremes)
        self.scales, self.frame, self.own, self.before = scales, frame, own, state
        self.origins, self.ahead = origins, origins[:, None] + np.arange(horizon)
        sales, memories = state.sales.copy(), [each.copy() for each in state.memory.swapaxes(0, 1)]
        seen = data.y.copy(), frame.cell, frame.owner
        self.closed = stay_closed(*seen, sales, frame.design.timetable.n_dates, origins, horizon)
        self.effects, self.tracks = [], []
        for scale, (fit, *_), memory in zip(scales, own.estimates, memories):
            effects = scale.effects(frame, fit)
            loading = fit.loading.at(frame.owner, frame.slots, effects, rhythm)
            effects += fit.centre[frame.owner]
            values = traits.scaled(frame.y, frame.owner, scale.logs) - effects
            rows = Residuals(
                values / fit.sigma[frame.owner], loading, frame.slots, data.bounds.copy()
            )
            self.effects.append(effects)
            self.tracks.append(follow(rows, fit.habits, memory, rhythm.pace, origins, horizon))
        extremes = extremes_after(state.extremes, data)
        self.after = RunState(np.stack(memories, axis=1), frame.echoes, sales, extremes)

    def distribution(self) -> Blend:
        """What may follow each origin."""
        frame, traits, series = self.frame, self.own.traits, self.frame.owner[self.origins]
        frame.design.timetable.check_events(frame.times)
        frame.design.drivers.check_constants(frame.data)
        extremes = extremes_before(self.before.extremes, frame.data, self.origins)
        weights = np.where(extremes[:, :1] < 0, [1, 0], self.own.weights[series])
        rhythm, outlooks = frame.rhythm, []
        for at, (scale, track) in enumerate(zip(self.scales, self.tracks)):
            fit, shapes, lift, _ = self.own.estimates[at]
            sigma = fit.sigma[series, None]
            slopes = np.hypot(fit.coefficients, fit.errors)[:, scale.terms.label == "slope"]
            doubts = ((frame.beyond * slopes[frame.owner]) ** 2).sum(axis=1)
            doubts += scale.effects(frame, fit, scale.terms.effect == "holidays") ** 2
            outlook = Outlook(
                self.effects[at][self.ahead] + sigma * track.forecast,
                np.sqrt(track.variance * sigma**2 + _DOUBT**2 * doubts[self.ahead]),
                lift[series],
                shapes[series],
                fit.habits.systems[series],
                weights[:, at],
                traits.unit[series],
                traits.offset[series] if scale.logs else None,
            )
            outlooks.append(outlook)
        limits = traits.limits(series, extremes, frame.beyond.sum(axis=1)[self.ahead] > 0)
        low, high = (np.where(self.closed, 0, limit) for limit in limits)
        return Blend(
            outlooks,
            low,
            high,
            rhythm.pace,
            np.where(traits.counts, 1 - traits.activity, np.nan)[series],
        )

    def components(self) -> dict[Hashable, np.ndarray]:
        """The forecast's parts, in the units of ``y``.

        On logarithms, the seasons multiply the level, the dates multiply that, and the covariates
        come last, so that a change of price moves no other part. Effects of one stage share what
        they add together in proportion to their sizes.
        """
        blend, series = self.distribution(), self.frame.owner[self.origins]
        parts: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(self.ahead.shape))
        for at, (scale, outlook) in enumerate(zip(self.scales, blend.outlooks)):
            fit, terms = self.own.estimates[at].fit, scale.terms
            names = terms.effect_names()
            each = scale.each_effect(self.frame, fit, list(map(terms.named, names)))
            named = list(zip(names, each[:, self.ahead]))
            for k, period in enumerate(self.frame.design.timetable.drifting):
                drift = self.tracks[at].seasons[..., k] * fit.sigma[series, None]
                named.append((f"season_{period:g}", drift))
            total = sum((effect for _, effect in named), np.zeros(self.ahead.shape))
            level = outlook.centre + outlook.lift[:, None] - total
            parts["level"] += outlook.restored(slice(None), level[:, None])[:, 0]
            for stage in range(3):
                own = [(name, effect) for name, effect in named if self._stage(name) == stage]
                total = sum((effect for _, effect in own), 0 * level)
                worth = (outlook.weight * outlook.unit)[:, None] * ~self.closed
                worth = worth * np.exp(level) * exprel(total) if scale.logs else worth
                level = level + total
                for name, effect in own:
                    parts[name] += worth * effect
        cut = blend.mean - sum(parts.values())
        parts["level"] += cut * ~self.closed
        parts["closed"] += cut * self.closed  # A covariate may have this name too.
        return dict(parts)

    def _stage(self, name: Hashable) -> int:
        return 2 if name in self.frame.data.layout.names else int(name in ("calendar", "holidays"))
