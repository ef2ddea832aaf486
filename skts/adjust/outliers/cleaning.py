"""Series as a robust model sees them: with stand-ins for their outliers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skts.adjust.outliers.domain import Domain, domains
from skts.adjust.outliers.screen import N_CONFIRMING, Memory, Verdicts, screen, screen_whole
from skts.arrays import ranges
from skts.history import Panel, Segment

_MORE_ROUNDS = 2
_LONGEST_BURST = 15
_REWEIGHTINGS = 4
NO_OUTLIERS = np.zeros((2, 0))


class Findings(NamedTuple):
    """What the screen learnt from the training data."""

    periods: tuple[int, ...]
    domain: Domain = Domain()
    identity: tuple[int, float, int] = (0, math.nan, 0)
    """The first step and the first value of the training data, and its length."""
    decided: np.ndarray = np.zeros((3, 0))
    """Rows of steps, values and stand-ins (NaN for none), where later values gave the verdict."""
    slopes: np.ndarray = np.zeros(0)
    centres: np.ndarray = np.zeros(0)
    """The effect of the covariates is ``(X - centres) @ slopes``."""

    def effect(self, data: Segment) -> np.ndarray:
        """What the covariates add to each value."""
        if not len(self.slopes):
            return np.zeros(len(data))
        return np.nansum((data.X - self.centres) * self.slopes, axis=1)


class Cleaned(NamedTuple):
    """A stretch of a series after screening, and the screen's state after it."""

    y: np.ndarray
    """With stand-ins for the values that were suspects when they came."""
    shifts: np.ndarray
    """The size of the shift that each value confirmed, or 0."""
    memory: Memory
    outliers: np.ndarray
    """Rows of the steps and the values of all outliers so far."""


class Screened(NamedTuple):
    """Training data after screening. The lists have an entry for each series."""

    y: np.ndarray
    findings: list[Findings]
    memories: list[Memory]
    outliers: list[np.ndarray]


def clean_training(data: Panel, periods: Sequence[int]) -> Screened:
    """Screen forwards and backwards. A value is an outlier unless either pass clears it.

    So a yearly peak is kept in its first year too. Shifts that last stay in.
    """
    periods, bounds, lengths = tuple(periods), data.bounds, data.lengths
    kinds = domains(data.y, bounds, periods[0])
    identities = zip(data.starts.tolist(), data.y[bounds[:-1]].tolist(), lengths.tolist())
    findings = [Findings(periods, *each) for each in zip(kinds, identities)]
    rest, leeway = data.y, np.array([kind.leeway for kind in kinds]).repeat(lengths)
    effect: np.ndarray | float = 0.0
    if data.X.shape[1]:
        series = list(map(data.segment, range(len(findings))))
        findings = [Findings._make(old[:4] + _regress(own)) for old, own in zip(findings, series)]
        effect = np.concatenate(list(map(Findings.effect, findings, series)))
        rest, leeway = rest - effect, leeway + np.abs(effect)
    stand_ins, suspects, memories = _from_both_sides(rest, bounds, leeway, periods)
    result = Screened(data.y, findings, list(memories), [NO_OUTLIERS] * len(findings))
    if not (doubtful := suspects | ~np.isnan(stand_ins)).any():
        return result
    stand_ins = _unmasked(rest, bounds, leeway, periods, stand_ins) + effect
    for i in np.logical_or.reduceat(doubtful, bounds[:-1]).nonzero()[0].tolist():
        rows = slice(bounds[i], bounds[i + 1])
        stand_ins[rows] = own = kinds[i].conformed(stand_ins[rows], data.y[rows])
        found = ~np.isnan(own)
        table = np.array([data.starts[i] + np.arange(len(own)), data.y[rows], own])
        result.outliers[i] = table[:2, found]
        findings[i] = findings[i]._replace(decided=table[:, suspects[rows] | found])
    return result._replace(y=np.where(np.isnan(stand_ins), data.y, stand_ins))


def clean(
    findings: Findings, data: Segment, memory: Memory | None, outliers: np.ndarray
) -> Cleaned:
    """Screen later values, each by those before it. Training values keep their verdicts."""
    effect, periods, domain = findings.effect(data), findings.periods, findings.domain
    start, first, length = findings.identity
    replays = memory is None and start == data.start and math.isclose(first, data.y[0])
    n_checked = replays * (length - N_CONFIRMING + 1)
    before = memory or Memory.blank(periods[0])
    verdicts, after = screen(
        before, data.y - effect, np.abs(effect) + domain.leeway, periods, n_checked
    )
    stand_ins, shifts = domain.conformed(verdicts.stand_ins + effect, data.y), verdicts.shifts
    if memory is None and findings.decided.size:
        steps, values, decided = findings.decided
        rows = steps.astype(np.intp) - data.start
        # A transform before the model may round differently from one call to the next.
        same = np.isclose(data.y.take(rows, mode="clip"), values, 1e-12, 0)
        same &= (rows >= 0) & (rows < len(data))
        stand_ins[rows[same]], shifts[rows[same]] = decided[same], 0.0
    rows = np.flatnonzero(~np.isnan(stand_ins))
    if not len(rows):
        return Cleaned(data.y, shifts, after, outliers)
    lone = _lone(np.append(np.zeros(outliers.shape[1]), shifts[rows]))
    outliers = np.hstack([outliers, [data.start + rows, data.y[rows]]])[:, lone]
    return Cleaned(np.where(np.isnan(stand_ins), data.y, stand_ins), shifts, after, outliers)


def _from_both_sides(
    y: np.ndarray, bounds: np.ndarray, leeway: np.ndarray, periods: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, Iterator[Memory]]:
    """Each outlier's stand-in, the suspects of the forward pass, and the memories after that."""
    forwards, memories = screen_whole(y, bounds, leeway, periods)
    backwards, _ = screen_whole(y[::-1], len(y) - bounds[::-1], leeway[::-1], periods)
    suspects = ~np.isnan(forwards.stand_ins)
    if not suspects.any() and np.isnan(backwards.stand_ins).all():
        return forwards.stand_ins, suspects, memories
    ahead, behind = _lone_stand_ins(forwards), _lone_stand_ins(backwards)[::-1]
    stand_ins = np.where(forwards.judged, ahead, behind) / 2
    stand_ins += np.where(backwards.judged[::-1], behind, ahead) / 2
    confirmed = ~np.isnan(backwards.stand_ins[::-1]) | ~backwards.judged[::-1]
    for i in np.logical_or.reduceat(forwards.shifts != 0, bounds[:-1]).nonzero()[0].tolist():
        own = slice(bounds[i], bounds[i + 1])
        verdicts = Verdicts._make(field[own] for field in forwards)
        for rows in _bursts(y[own], verdicts):
            if confirmed[own][rows[-1]]:
                level = verdicts.stand_ins[rows[0]]
                stand_ins[own][rows] = _continued(y[own], rows, level, periods[0])
    return stand_ins, suspects, memories


def _bursts(y: np.ndarray, verdicts: Verdicts) -> Iterator[np.ndarray]:
    """The observed rows of each shift that ended soon and at once, as a promotion or a closure."""
    suspects = np.flatnonzero(~np.isnan(verdicts.stand_ins))
    for last in np.flatnonzero(verdicts.shifts[suspects]).tolist():
        first, shift = suspects[max(last + 1 - N_CONFIRMING, 0)], verdicts.shifts[suspects[last]]
        rows = np.arange(first, min(first + _LONGEST_BURST + 1, first + len(y) // 8 + 1, len(y)))
        rows = rows[~np.isnan(y[rows])]
        shares = (y[rows] - verdicts.stand_ins[first]) / shift
        if (end := (shares < 0.5).argmax()) >= N_CONFIRMING and abs(shares[end]) < 0.25:
            yield rows[:end]


def _continued(y: np.ndarray, rows: np.ndarray, level: float, season: int) -> np.ndarray:
    """Stand-ins for a burst: the season before it, from its first value's stand-in on."""
    if rows[0] < season:
        return np.full(len(rows), level)
    earlier = y[rows[0] - season + (rows - rows[0]) % season]
    return level + np.nan_to_num(earlier - earlier[0])


def _unmasked(
    y: np.ndarray,
    bounds: np.ndarray,
    leeway: np.ndarray,
    periods: Sequence[int],
    stand_ins: np.ndarray,
) -> np.ndarray:
    """The stand-ins, with those of the outliers that the first ones had hidden."""
    stand_ins, rows, found = stand_ins.copy(), np.arange(len(y)), ~np.isnan(stand_ins)
    for _ in range(_MORE_ROUNDS):
        if not found.any():
            break
        again = np.logical_or.reduceat(found, bounds[:-1])  # The series that have changed.
        lengths = (bounds[1:] - bounds[:-1])[again]
        rows, bounds = rows[ranges(bounds[:-1][again], lengths)], np.append(0, lengths.cumsum())
        cleaned = np.where(np.isnan(stand_ins[rows]), y[rows], stand_ins[rows])
        more = _from_both_sides(cleaned, bounds, leeway[rows], periods)[0]
        # The last values stay as the screen's memory has them.
        more[bounds[1:, None] - 1 - np.arange(N_CONFIRMING)] = np.nan
        found = ~np.isnan(more)
        stand_ins[rows[found]] = more[found]
    return stand_ins


def _lone_stand_ins(verdicts: Verdicts) -> np.ndarray:
    if not verdicts.shifts.any():
        return verdicts.stand_ins
    stand_ins, suspects = verdicts.stand_ins.copy(), np.flatnonzero(~np.isnan(verdicts.stand_ins))
    stand_ins[suspects[~_lone(verdicts.shifts[suspects])]] = np.nan
    return stand_ins


def _lone(shifts: np.ndarray) -> np.ndarray:
    """Which suspects are no part of a shift, given the shift that each of them confirmed."""
    return np.convolve(shifts != 0, np.ones(N_CONFIRMING))[N_CONFIRMING - 1 :] == 0


def _regress(data: Segment) -> tuple[np.ndarray, np.ndarray]:
    """The covariates' slopes, by Huber's regression of the changes; and their usual values."""
    if not data.X.shape[1]:
        return np.zeros(0), np.zeros(0)
    observed = ~np.isnan(data.y)
    centres = np.median(np.nan_to_num(data.X[observed]), axis=0)
    X, y = np.diff(np.nan_to_num(data.X[observed] - centres), axis=0), np.diff(data.y[observed])
    sizes, unit = np.abs(X).max(axis=0, initial=1e-300), np.abs(y).max(initial=1e-300)
    X, y, slopes = X / sizes, y / unit, np.zeros(X.shape[1])
    for _ in range(_REWEIGHTINGS if len(y) else 0):
        errors = np.abs(y - X @ slopes)
        weights = 1 / np.maximum(errors / max(2 * float(np.median(errors)), 1e-6), 1)
        products = X.T * weights @ X
        products += np.diag(1e-8 * products.diagonal() + math.ulp(1.0))
        slopes = np.linalg.solve(products, X.T @ (weights * y))
    return slopes * unit / sizes, centres
