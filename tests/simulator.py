"""Random series whose true future is known, and how far a forecast falls short of that truth.

A seed fixes the frequency, the length, and which parts the series has. Its past is drawn once and
its future many times, so a loss is an expected loss, in which luck has almost no part.

The *oracle* knows every part exactly. No model can, so each part also states its *doubt*: the error
that is left to someone who knows the part's form, and must estimate it from this past. The *fair
loss* is the oracle's, widened by those doubts. A *regret* is a pinball loss over the fair loss.
"""

from dataclasses import dataclass
from typing import NamedTuple

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm

from skts import AutoForecaster, NaiveForecaster

LEVELS = np.linspace(0.1, 0.9, 5)
N_FUTURES = 400
NORMAL_LOSS = norm.pdf(norm.ppf(LEVELS)).mean()
"""The pinball loss of a standard normal's own quantiles."""


class Frequency(NamedTuple):
    periods: tuple[float, ...]
    shortest: int
    longest: int
    horizon: int


FREQUENCIES = {
    "YS": Frequency((), 3, 60, 6),
    "QS": Frequency((4,), 5, 100, 8),
    "MS": Frequency((12,), 10, 240, 12),
    "W": Frequency((365.25 / 7,), 20, 320, 13),
    "B": Frequency((5,), 20, 800, 20),
    "D": Frequency((7, 365.25), 30, 1200, 28),
    "h": Frequency((24, 168), 60, 1200, 24),
    "15min": Frequency((96,), 200, 1200, 48),
    "undated": Frequency((10,), 20, 700, 10),
}
NOISES = {  # Each has a mean of 1, or for heavy tails a median of 1.
    "lognormal": lambda rng, size, shape: rng.lognormal(-(size**2) / 2, size, shape),
    "heavy tails": lambda rng, size, shape: np.abs(1 + size * rng.standard_t(2.5, shape) / 1.5),
    "skewed": lambda rng, size, shape: rng.gamma(size**-2, size**2, shape),
}


@dataclass(repr=False)
class Case:
    """What a forecaster is given, and the truth that it is judged by."""

    parts: list[str]
    past: pd.Series
    X: pd.DataFrame
    """The covariates of the past and the future. There may be none."""
    holidays: str | None
    season: int
    futures: np.ndarray
    """Of shape (draw, step)."""
    doubt: np.ndarray

    def __repr__(self):
        return ", ".join(self.parts)

    @property
    def horizon(self):
        return self.futures.shape[1]

    @property
    def oracle(self):
        return np.quantile(self.futures, LEVELS, axis=0).T

    @property
    def largest(self):
        """The size of the largest value that was seen, or is likely to come."""
        return max(self.past.abs().max(), np.abs(self.oracle).max(), 1e-9)

    def losses(self, quantiles):
        """The expected pinball loss at each step, of quantiles of shape (step, level)."""
        errors = self.futures[..., None] - np.asarray(quantiles)
        return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=(0, 2))

    @property
    def fair_loss(self):
        return np.hypot(self.losses(self.oracle), NORMAL_LOSS * self.doubt).mean()

    def regret(self, quantiles):
        return self.losses(quantiles).mean() / self.fair_loss

    def fit_default(self):
        X = None if self.X.empty else self.X.loc[self.past.index]
        return AutoForecaster(holidays=self.holidays, progress=False).fit(X, self.past)

    def quantiles(self, model):
        X = None if self.X.empty else self.X[-self.horizon :]
        return model.forecast_quantiles(self.horizon, X, quantiles=LEVELS).to_numpy()

    def naive_regret(self):
        """That of the last value or of the last season, whichever does better here."""
        lags = {1, self.season if self.past.count() > 2 * self.season else 1}
        models = (NaiveForecaster("seasonal", lag).fit(None, self.past) for lag in lags)
        return min(
            self.regret(m.forecast_quantiles(self.horizon, quantiles=LEVELS)) for m in models
        )


class Recipe:
    """A series being composed. Arrays span past and future; sizes are shares of the level."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.freq = self.pick(*FREQUENCIES, "D", "D", "MS")
        self.periods, shortest, longest, horizon = FREQUENCIES[self.freq]
        n = round(self.between(shortest, longest) ** 0.7 * longest**0.3)
        self.n = n = shortest if self.chance(0.05) else n
        self.t = np.arange(n + min(horizon, n))
        self.ahead = self.t[n:] - n + 1
        self.times = pd.RangeIndex(len(self.t))
        if self.freq != "undated":
            start = pd.Timestamp("2005") + pd.Timedelta(days=rng.integers(3000))
            self.times = pd.date_range(start, periods=len(self.t), freq=self.freq)
        self.season = round(min(self.periods, default=1))
        self.parts = [f"{n} x {self.freq}"]
        self.columns, self.holidays = {}, None
        self.effects, self.variance = np.zeros(len(self.t)), np.zeros(len(self.ahead))

        self.noise = self.pick(*NOISES, "normal", "normal", "counts", "sparse")
        self.level, self.size = self.between(0.1, 1e5), self.between(0.02, 0.2)
        if self.noise == "skewed":
            self.size = self.between(0.2, 1.5)
        elif self.noise in ("counts", "sparse"):
            self.level = self.between(2, 300) if self.noise == "counts" else self.between(0.2, 1.5)
            self.size = np.sqrt((1 if self.noise == "counts" else 4) / self.level)
        self.parts.append(f"{self.noise} {self.size:.0%}")

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        """Uniform in the logarithm."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high)))

    def chance(self, probability):
        return self.rng.random() < probability

    def add(self, name, effect, n_seen):
        """An effect, whose value at each future step the past has shown ``n_seen`` times."""
        self.parts.append(name)
        self.effects += effect
        prior = effect[self.n :] ** 2
        self.variance += prior / (1 + prior * n_seen / self.size**2)

    def add_days(self, name, due, effect):
        """It takes two cases to tell a rule from an accident."""
        self.add(name, due * effect, max(due[: self.n].sum() - 1, 0))

    def add_seasons(self):
        for period in self.periods:
            if self.chance(0.7):
                phase = 2 * np.pi * (self.t / period + self.rng.random())
                shape = self.pick("smooth", "smooth", "peaked")
                wave = np.cos(phase) if shape == "smooth" else 2 * np.exp(4 * np.cos(phase) - 4)
                # The first cycle could be a wandering level. Nearby steps inform each other.
                n_seen = max(self.n / period - 1, 0) * max(period / 12, 1)
                self.add(f"{shape} season {period:.0f}", self.between(0.05, 0.6) * wave, n_seen)

    def add_calendar(self):
        if self.freq in ("D", "B") and self.chance(0.3):
            last = (self.times + self.times.freq).month != self.times.month
            due = self.pick(last, np.roll(last, 1))
            self.add_days("turn of the month", due, self.between(0.2, 1))
        if self.freq == "D" and self.chance(0.3):
            self.holidays = "US"
            calendar = holidays.US(years=set(self.times.year))
            due = np.array([day in calendar for day in self.times])
            self.add_days("holidays", due, self.rng.uniform(-1, 0.5))

    def add_driver(self):
        kind = self.pick("linear driver", "U-shaped driver", "offers", "useless driver")
        x = lfilter([0.7], [1, -0.7], self.rng.normal(size=len(self.t)))
        size = self.between(0.05, 0.4)
        if kind == "offers":
            self.columns[kind] = due = 1.0 * (self.rng.random(len(x)) < 0.15)
            self.add_days(kind, due, 2 * size)
        else:
            self.columns[kind] = 15 + 5 * x
            effect = {"linear driver": x, "U-shaped driver": np.abs(x) - 0.8}.get(kind, 0 * x)
            self.add(kind, size * effect, max(self.n - 5, 0) / 5)

    def trend(self):
        kind = self.pick(None, None, "straight trend", "growth", "decay")
        age, total = self.t / self.n, self.between(0.2, 3)
        curves = {"straight trend": 1 + total * age, "growth": np.exp(total * age)}
        curve = (curves | {"decay": np.exp(-total * age)}).get(kind, np.ones(len(age)))
        if kind:
            self.parts.append(kind)
            # Nobody is sure that a trend goes on: a quarter of it is in doubt, beside its slope.
            self.variance += (np.log(curve[self.n :] / curve[self.n - 1]) / 4) ** 2
            self.variance += 12 * self.size**2 * (self.ahead + self.n / 2) ** 2 / self.n**3
        return curve / curve[self.n - 1]

    def wander(self):
        """Paths of shape (draw, step) that share their past."""
        kind, memory = self.pick((None, 0), (None, 0), ("random walk", 1), ("reverting", 0.85))
        size = min(self.size * self.between(0.1, 1), 0.5 / np.sqrt(self.n) if memory == 1 else 0.1)
        shocks = size * bool(kind) * self.rng.normal(size=(N_FUTURES, len(self.t)))
        shocks[:, : self.n] = shocks[0, : self.n]
        if kind:
            self.parts.append(kind)
            self.variance += size * self.size  # About what a Kalman filter is left with.
        return np.exp(lfilter([1], [1, -memory], shocks))

    def shock(self):
        """A factor at each step, and the doubt about it in the future."""
        t, n, factor = self.t, self.n, np.ones(len(self.t))
        kind = self.pick("spikes", "burst", "step", "launch", "collapse", "wave")
        age = min(round(self.between(1, n)), n - 2)
        start, width = n - age, max(self.between(0.01, 0.1) * n, 1)
        if kind == "spikes":
            factor[[start, *self.rng.integers(n, size=n // 100)]] = self.pick(1e-3, 3, 10, 100)
        elif kind == "burst":
            factor[start : min(start + round(width) + 1, n)] = self.pick(0.05, 0.4, 2, 5)
        elif kind == "step":
            factor[start:] = self.pick(0.3, 0.6, 1.5, 3)
        elif kind == "collapse":
            factor[start:] = 0.02
        elif kind == "launch":
            factor = self.pick(0, 0.01) + expit((t - start) / width * 2)
        else:
            factor += self.between(2, 50) * np.exp(-(((t - start) / width / 2) ** 2))
        self.parts.append(f"{kind} {age} ago")
        # Nobody knows where a shock goes next, nor at first whether it will last.
        changes = np.minimum(np.abs(factor[:n] - factor[n - 1]), 2)[::-1] * 0.6 ** (t[:n] - 1.0)
        unseen = np.minimum(np.abs(factor[n:] - factor[n - 1]), 2 * factor[n:].max() + 1)
        settled = factor[n:] * self.size / np.sqrt(age) * (kind != "spikes")
        return factor, unseen + changes.max() + settled

    def closures(self):
        """Which steps are closed, and what is recorded for them."""
        kind = self.pick("zeros", "zeros", "token values", "holes", "flag")
        closed = self.t % self.season >= 0.7 * self.season
        if kind == "flag":
            closed = self.rng.random(len(self.t)) < 0.1
            self.columns["open"] = 1.0 * ~closed
        elif self.freq in ("YS", "W"):
            return np.zeros(len(self.t), bool), 0.0
        self.parts.append(f"closed: {kind}")
        return closed, {"token values": 1e-5 * self.level, "holes": np.nan}.get(kind, 0.0)

    def observe(self, mean):
        rng = self.rng
        if self.noise == "normal":
            return mean + self.size * self.level * rng.normal(size=mean.shape)
        if self.noise == "counts":
            return 1.0 * rng.poisson(mean)
        if self.noise == "sparse":
            return 1.0 * rng.poisson(3 * rng.poisson(mean / 3))
        return mean * NOISES[self.noise](rng, self.size, mean.shape)


def simulate(seed: int) -> Case:
    """The case of this seed."""
    recipe = Recipe(seed)
    n, rng = recipe.n, recipe.rng
    recipe.add_seasons()
    recipe.add_calendar()
    if recipe.chance(0.3):
        recipe.add_driver()
    level, factors = recipe.trend() * recipe.wander(), np.exp(recipe.effects)
    if recipe.noise == "normal" and recipe.chance(0.5):
        recipe.parts.append("additive")
        mean = recipe.level * (level + factors - 1)
    else:
        mean = recipe.level * level * factors
    has_shock = recipe.chance(0.6) and n >= 8  # Fewer values have no usual level to depart from.
    factor, shock_doubt = recipe.shock() if has_shock else (np.ones(len(factors)), 0)
    usual = np.abs(mean[:, n:].mean(axis=0))
    variance = recipe.variance + 2 * recipe.size**2 / n  # The level and the noise's size.
    doubt = usual * np.hypot(factor[n:] * np.sqrt(variance), shock_doubt)
    y = recipe.observe(mean * factor)

    if recipe.noise == "normal" and recipe.chance(0.3):
        recipe.parts.append("around zero")
        y -= recipe.level
    elif n >= 12 and recipe.chance(0.25):
        closed, value = recipe.closures()
        y[:, :n][:, closed[:n]] = value
        if not np.isnan(value):
            y[:, n:][:, closed[n:]] = value
            n_seen = closed[:n].sum() if "open" in recipe.columns else n // recipe.season
            doubt = np.where(closed[n:], usual * factor[n:] * 0.5 ** max(n_seen - 1, 0), doubt)
    if n >= 12 and recipe.chance(0.1):
        recipe.parts.append("holes")
        y[0, 1:n][rng.random(n - 1) < 0.1] = np.nan

    past, X = pd.Series(y[0, :n], recipe.times[:n]), pd.DataFrame(recipe.columns, recipe.times)
    return Case(recipe.parts, past, X, recipe.holidays, recipe.season, y[:, n:], doubt)
