"""Columns for covariates: curves for numbers, steps for flags and categories, and their echoes."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from skts.arrays import ranges
from skts.forecasters.structural.calendar import ColumnGroup, crossed, one_hot
from skts.forecasters.structural.closures import Way
from skts.history import Panel
from skts.validation import warn

EFFECTS = ("elasticity", "linear", "positive", "negative")
_KNOTS = np.array([-1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.2])
"""Where a curve may bend, in standard deviations from the series' mean."""
_WILD = 6.0
"""Further out, values have a slope of their own: they may be campaigns, or mistakes."""
_MOST_LEVELS = 40
N_ECHOES = 2


class Covariate(NamedTuple):
    """A column of ``X`` that varies within some series."""

    name: Hashable
    position: int
    kind: str
    """"curve", "flag", "category", or one of ``EFFECTS``."""
    levels: np.ndarray
    """The two values of a flag, or the codes of a category, from the commonest on."""


class Ranges(NamedTuple):
    """What each series has seen of each covariate."""

    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass
class Drivers:
    """The covariates of a fitted model."""

    covariates: list[Covariate]
    constants: dict[int, float]
    """The value of each column that never varied, by its position."""
    pace: float

    @classmethod
    def of(cls, data: Panel, effects: Mapping[Hashable, str] | None, pace: float) -> "Drivers":
        """Sort the columns of the training data by kind."""
        effects, found, constants = _checked(effects, data), [], {}
        for position, name in enumerate(data.layout.names):
            x = np.where(np.isnan(data.y), np.nan, data.X[:, position])
            low, high = np.fmin.reduceat(x, data.bounds[:-1]), np.fmax.reduceat(x, data.bounds[:-1])
            if not (high > low).any():
                if np.fmin.reduce(low) == np.fmax.reduce(high):
                    constants[position] = float(np.fmin.reduce(low))
                continue
            x = x[~np.isnan(x)]
            kind, levels = "curve", np.array([x.min(), x.max()])
            if name in data.layout.categories:
                codes, counts = np.unique(x.astype(np.intp), return_counts=True)  # A blank is -1.
                kind, levels = "category", codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
            elif np.isin(x, levels).all():
                kind, levels = "flag", levels if (x == levels[0]).mean() >= 0.5 else levels[::-1]
            found.append(Covariate(name, position, effects.get(name, kind), levels))
        return cls(found, constants, pace)

    def has(self, kind: str) -> bool:
        """Whether any is of this kind. An elasticity multiplies, and a straight line adds."""
        return any(each.kind == kind for each in self.covariates)

    def check_constants(self, data: Panel) -> None:
        """Warn of a change in a covariate that never varied, and of a new category."""
        for name, at, kind, levels in self.covariates:
            all_kept = kind == "category" and len(levels) < _MOST_LEVELS
            if all_kept and not (np.isin(data.X[:, at], levels) | np.isnan(data.X[:, at])).all():
                warn(
                    f"{name!r} has a category that the training data did not, so its effect is "
                    "unknown, and is taken as 0. Check its spelling, or fit again."
                )
        changed = [at for at, x in self.constants.items() if (np.abs(data.X[:, at] - x) > 0).any()]
        if names := [data.layout.names[at] for at in changed]:
            warn(
                f"The covariates {names} never varied in the training data, so the effect of their "
                "new values is unknown, and is taken as 0. Fit again once some have been seen."
            )

    def numbers(self, data: Panel) -> np.ndarray:
        """The covariates as they enter the model: an elasticity's as its logarithm."""
        X = data.X[:, [each.position for each in self.covariates]]
        for x, each in zip(X.T, self.covariates):
            if each.kind == "elasticity":
                if (x <= 0).any():
                    raise ValueError(
                        f"effects gives {each.name!r} an elasticity, so it must be positive, but "
                        f"it has the value {np.nanmin(x):g}. If that value is real, state the "
                        "effect as 'positive' or 'negative'. NaN may mark an unknown past value."
                    )
                x[:] = np.log(x)
        return X

    def ranges(self, data: Panel) -> Ranges:
        """Of the rows that have a value of ``y``. Flags have one range for all series."""
        X = np.where(np.isnan(data.y)[:, None], np.nan, self.numbers(data))
        low, high = (np.nan_to_num(f.reduceat(X, data.bounds[:-1])) for f in (np.fmin, np.fmax))
        mean, spread = _moments(X, data)
        for _ in range(2):  # Without the wild values, if anything else varies.
            far = np.abs(X - mean.repeat(data.lengths, 0)) > _WILD * spread.repeat(data.lengths, 0)
            tame = _moments(np.where(far, np.nan, X), data)
            mean, spread = np.where(tame[1] > 1e-9 * np.abs(tame[0]), tame, (mean, spread))
        spread[high == low] = np.inf
        for at, each in enumerate(self.covariates):
            if each.kind == "flag":
                mean[:, at], spread[:, at] = each.levels[0], np.ptp(each.levels)
                low[:, at], high[:, at] = np.sort(each.levels)
            elif each.kind == "elasticity":
                spread[:, at] = 1
        return Ranges(mean, spread, low, high)

    def features(
        self, data: Panel, seen: Ranges, echoes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's standard values and their echoes; how far they were drawn in; the last echoes.

        Beyond the range that was seen, a curve goes on straight at first and then levels off.
        An echo is an exponentially weighted mean of the earlier values.
        """
        X = self.numbers(data)
        features = np.empty((*X.shape, 1 + N_ECHOES))
        beyond, last = np.zeros(X.shape), np.zeros_like(echoes)
        for at, each in enumerate(self.covariates):
            x = X[:, at]
            if each.kind == "category":
                features[:, at] = x[:, None]
                continue
            mean, spread, low, high = (part[:, at].repeat(data.lengths) for part in seen)
            inside, width = x.clip(low, high), high - low + 1e-300
            beyond[:, at] = np.nan_to_num(np.minimum(np.abs(x - inside), 10 * width) / spread)
            if each.kind not in ("elasticity", "linear"):
                width *= 1.5
                x = inside + width * np.tanh(np.clip(x - inside, -9 * width, 9 * width) / width)
            features[:, at, 0] = (x - mean) / spread
            known = np.nan_to_num(features[:, at, 0]).clip(-_WILD, _WILD)
            for k, life in enumerate((0.7 * self.pace, 5 * self.pace)):
                decay = np.exp(-1 / life)
                features[:, at, 1 + k], last[:, at, k] = _echo(known, data, echoes[:, at, k], decay)
        return features, beyond[:, [each.kind != "category" for each in self.covariates]], last

    def cells(self, data: Panel) -> list[Way]:
        """Ways to sort the rows, by which a series may be closed."""
        ways = []
        for each in self.covariates:
            levels = each.levels if each.kind in ("flag", "category") else np.zeros(1)
            found = one_hot(data.X[:, each.position], levels)
            ways.append(Way(np.where(found.any(axis=1), found.argmax(axis=1), -1), len(levels)))
        return ways

    def groups(self, features: np.ndarray, waves: np.ndarray) -> Iterator[ColumnGroup]:
        """The columns of some rows. ``waves`` are those of the day or the week."""
        # The more covariates there are, the less each is likely to matter.
        unit = (3 / max(len(self.covariates), 3)) ** 0.5
        for each, own in zip(self.covariates, features.swapaxes(0, 1)):
            name, missing, own = each.name, np.isnan(own[:, :1]), np.nan_to_num(own)
            x = own[:, :1]
            if each.kind == "category":
                labels = tuple(map(str, each.levels[1:]))
                yield ColumnGroup(name, one_hot(x[:, 0], each.levels[1:]) & ~missing, 0.7, labels)
                continue
            sign, stated = {"positive": 1, "negative": -1}.get(each.kind, 0), each.kind in EFFECTS
            if each.kind not in ("elasticity", "linear", "flag"):
                x = x.clip(-_WILD, _WILD)
                yield ColumnGroup(name, (own[:, :1] - x) / _WILD, 0.5, ("wild",), sign=sign)
            size = (
                20
                if each.kind == "elasticity"
                else 1.5
                if stated
                else unit * (1 + (each.kind == "flag")) / 2
            )
            yield ColumnGroup(name, x, size, ("slope",), sign=sign)
            yield ColumnGroup(name, missing, 0.5, ("missing",))
            if stated:
                continue
            slight = 0.15 * unit**2
            yield ColumnGroup(name, own[:, 1:], slight, ("short echo", "long echo"))
            yield ColumnGroup(name, x * waves, slight if each.kind == "flag" else slight / 3)
            if each.kind == "curve":
                yield ColumnGroup(name, _bends(x, _KNOTS) * ~missing, slight)
                yield ColumnGroup(name, _bends(own[:, 1:], _KNOTS[1::2]), slight / 3)
                if self.pace > 1:
                    yield ColumnGroup(
                        name, crossed(_bends(x, _KNOTS[1::2]), waves[:, :4]), slight / 3
                    )


def _moments(X: np.ndarray, data: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each series' mean and standard deviation of each column."""
    firsts = data.bounds[:-1]
    count = np.maximum(np.add.reduceat(~np.isnan(X), firsts, dtype=float), 1)
    mean = np.add.reduceat(np.nan_to_num(X), firsts) / count
    squares = np.nan_to_num(X - mean.repeat(data.lengths, axis=0)) ** 2
    return mean, np.sqrt(np.add.reduceat(squares, firsts) / count)


def _bends(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return (np.abs(x[..., None] - knots) - np.abs(knots)).reshape(len(x), -1)


def _echo(
    x: np.ndarray, data: Panel, first: np.ndarray, decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the values before each row, and after each series."""
    before = lfilter([0, 1 - decay], [1, -decay], x)
    # Replace what each series has inherited from the one before it by its own past.
    wrong = (first - before[data.bounds[:-1]]).repeat(data.lengths)
    before += wrong * decay ** ranges(0 * data.lengths, data.lengths)
    ends = data.bounds[1:] - 1
    return before, decay * before[ends] + (1 - decay) * x[ends]


def _checked(effects: Mapping[Hashable, str] | None, data: Panel) -> Mapping[Hashable, str]:
    if effects is None:
        return {}
    if not isinstance(effects, Mapping) or any(kind not in EFFECTS for kind in effects.values()):
        raise ValueError(
            f"effects must be a dict from a column's name to one of {EFFECTS}; got {effects!r}."
        )
    numeric = [name for name in data.layout.names if name not in data.layout.categories]
    if unknown := [name for name in effects if name not in numeric]:
        raise ValueError(f"effects names {unknown}, but the numeric covariates are {numeric}.")
    return effects
