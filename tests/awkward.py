"""Families of awkward series, on which no automatic forecast may be absurd.

A family takes a ``Setting`` and gives the past and the future in one array. Whatever cannot be
foreseen, such as a spike, happens in the past; ``TURNING`` lists the exceptions.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

FREQUENCIES = {  # The season, the length of the past, and a usual horizon.
    "YS": (1, 30, 6),
    "QS": (4, 40, 8),
    "MS": (12, 72, 12),
    "D": (7, 140, 14),
    "h": (24, 240, 24),
}


class Setting(NamedTuple):
    season: int
    n: int
    horizon: int
    rng: np.random.Generator

    @property
    def t(self):
        return np.arange(self.n + self.horizon)

    @property
    def age(self):
        """Time, from 0 at the first value to 1 at the origin."""
        return self.t / self.n

    @property
    def cycle(self):
        return np.sin(2 * np.pi * self.t / self.season)

    def noise(self, size=1.0):
        return size * self.rng.normal(size=len(self.t))

    def usual(self):
        """A level of 100, with a season and a little noise."""
        return 100 + 10 * self.cycle + self.noise(3)

    def jitter(self, size=0.04):
        return np.exp(self.noise(size))

    def times(self, factor, start, stop=None):
        """The usual series, with a stretch multiplied."""
        y = self.usual()
        y[start:stop] *= factor
        return y

    def short(self, y, n):
        """Only the last ``n`` values of the past."""
        return y[self.n - n :]


def _logistic(x):
    return 1 / (1 + np.exp(-x))


def _closed(s, value):
    closed = (s.t % s.season >= 0.7 * s.season) if s.season > 1 else (s.t % 5 == 2)
    return np.where(closed, value, s.usual())


def _smooth(s):
    knots = np.arange(0, len(s.t) + s.season, max(s.season, 4))
    swing, level = s.rng.uniform(3, 8, len(knots)), 25 + s.rng.normal(size=len(knots)).cumsum()
    return np.interp(s.t, knots, level) + np.interp(s.t, knots, swing) * s.cycle


def _spikes(s):
    y = s.usual()
    y[s.rng.choice(s.n - 3, 3, replace=False)] *= s.rng.uniform(3, 30, 3)
    return y


FAMILIES: dict[str, Callable[[Setting], np.ndarray]] = {
    "launch, levelled off": lambda s: 1000 * _logistic(14 * (s.age - 0.5)) * s.jitter(),
    "launch, late": lambda s: (1 + 1000 * _logistic((s.t - s.n + 8) / 1.2)) * s.jitter(),
    "launch, short": lambda s: s.short(1000 * _logistic(s.t - s.n + 8.0) * s.jitter(), 12),
    "launch from zeros": lambda s: s.times(0, 0, s.n // 2),
    "launch from token values": lambda s: np.where(s.age < 0.3, 0.01, s.usual()),
    "wave, past": lambda s: (1 + 1000 * np.exp(-(((s.age - 0.6) / 0.12) ** 2))) * s.jitter(),
    "wave, at its crest": lambda s: (1 + 900 * np.exp(-(((s.age - 1) / 0.2) ** 2))) * s.jitter(),
    "wave, falling": lambda s: (1 + 900 * np.exp(-(((s.age - 0.88) / 0.2) ** 2))) * s.jitter(),
    "waves": lambda s: np.exp(4 + 3 * np.sin(17 * s.age)) * s.jitter(0.1),
    "collapse": lambda s: s.times(0.02, s.n - 8),
    "collapse to zero": lambda s: s.times(0, s.n - 10),
    "collapse and recovery": lambda s: s.times(0.05, s.n - 16, s.n - 10),
    "decay": lambda s: 1000 * np.exp(-8 * s.age) * s.jitter(0.1),
    "busy start": lambda s: (50 + 170 * np.exp(-s.t / 4)) * s.rng.gamma(3, 1 / 3, len(s.t)),
    "shift, old": lambda s: s.times(3, s.n // 2),
    "shift, recent": lambda s: s.times(3, s.n - 5),
    "shift down": lambda s: s.usual() - 60 * (s.t >= s.n - 7),
    "spike, old": lambda s: s.times(10, s.n // 3, s.n // 3 + 1),
    "spike, last": lambda s: s.times(10, s.n - 1, s.n),
    "spike, second to last": lambda s: s.times(1000, s.n - 2, s.n - 1),
    "spikes": _spikes,
    "dip to a token value": lambda s: s.times(1e-4, s.n - 6, s.n - 5),
    "yearly peak": lambda s: s.usual() * (1 + 4 * (s.t % s.season == s.season - 1)),
    "skewed noise": lambda s: s.rng.gamma(0.2, 5, len(s.t)),
    "lognormal noise": lambda s: 20 * s.jitter(1.0),
    "heavy tails": lambda s: 100 + 2 * s.rng.standard_t(2, len(s.t)),
    "sparse demand": lambda s: s.rng.poisson(3, len(s.t)) * (s.rng.random(len(s.t)) < 0.3) * 1.0,
    "small counts": lambda s: s.rng.poisson(3 + s.cycle) * 1.0,
    "closed, as zeros": lambda s: _closed(s, 0.0),
    "closed, as token values": lambda s: _closed(s, 0.001),
    "closed, as holes": lambda s: _closed(s, np.nan),
    "smooth cycle": _smooth,
    "random walk": lambda s: 100 + s.noise(2).cumsum(),
    "around zero": lambda s: 5 * s.cycle + s.noise(2),
    "steady growth": lambda s: 10 * np.exp(3 * s.age) * s.jitter(),
    "three values": lambda s: s.short(100 * s.jitter(0.3), 3),
    "six values": lambda s: s.short(100 * s.jitter(0.3), 6),
}
GROWING = {"steady growth"}
TURNING = {"wave, at its crest"}
"""These turn down just after the origin, where the last value wins by luck."""


class Case(NamedTuple):
    past: pd.Series
    future: np.ndarray
    season: int


def cases(family: str, n_seeds: int = 1) -> Iterator[Case]:
    """Series of a family, at each frequency."""
    for seed in range(n_seeds):
        for freq, (season, n, horizon) in FREQUENCIES.items():
            rng = np.random.default_rng([seed, season, zlib.crc32(family.encode())])
            y = FAMILIES[family](Setting(season, n, horizon, rng))
            index = pd.date_range("1990-01-01", periods=len(y) - horizon, freq=freq)
            yield Case(pd.Series(y[:-horizon], index), y[-horizon:], season)
