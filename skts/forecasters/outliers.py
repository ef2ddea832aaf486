"""One series as a robust model sees it: with stand-ins for its outliers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skts.forecasters.habits import Habits
from skts.forecasters.screen import N_CONFIRMING, Memory, Verdicts, screen
from skts.history import Segment

_MORE_ROUNDS = 2
_LONGEST_BURST = 15
_REWEIGHTINGS = 4
NO_OUTLIERS = np.zeros((2, 0))


class Findings(NamedTuple):
    """What the screen learnt from the training data."""

    periods: tuple[int, ...]
    habits: Habits = Habits()
    slopes: np.ndarray = np.zeros(0)
    centres: np.ndarray = np.zeros(0)
    """The effect of the covariates is ``(X - centres) @ slopes``."""
    opening: tuple[int, float, int] = (0, math.nan, 0)
    """The first step and the first value of the training data, and its length."""
    settled: np.ndarray = np.zeros((3, 0))
    """Rows of steps, values and stand-ins (NaN for none), where later values decided."""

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


def clean_training(data: Segment, periods: Sequence[int]) -> tuple[Findings, Cleaned]:
    """Screen forwards and backwards. A value is an outlier unless either pass clears it.

    So a yearly peak is kept in its first year too. Shifts that last stay in.
    """
    opening, habits = (data.start, float(data.y[0]), len(data)), Habits.of(data.y, periods[0])
    findings = Findings(tuple(periods), habits, *_regress(data), opening)
    effect = findings.effect(data)
    rest, leeway = data.y - effect, np.abs(effect) + habits.leeway
    stand_ins, suspects, memory = _from_both_sides(rest, leeway, periods)
    y, outliers = data.y, NO_OUTLIERS
    if suspects.any() or not np.isnan(stand_ins).all():
        stand_ins = _unmasked(rest, leeway, periods, stand_ins) + effect
        stand_ins = findings.habits.conformed(stand_ins, y)
        found = ~np.isnan(stand_ins)
        table = np.array([data.start + np.arange(len(y)), y, stand_ins])
        y, outliers, settled = np.where(found, stand_ins, y), table[:2, found], suspects | found
        findings = findings._replace(settled=table[:, settled])
    return findings, Cleaned(y, np.zeros(len(y)), memory, outliers)


def clean(
    findings: Findings, data: Segment, memory: Memory | None, outliers: np.ndarray
) -> Cleaned:
    """Screen later values, each by those before it. Training values keep their verdicts."""
    effect, periods, habits = findings.effect(data), findings.periods, findings.habits
    start, first, length = findings.opening
    replays = memory is None and start == data.start and math.isclose(first, data.y[0])
    n_settled = replays * (length - N_CONFIRMING + 1)
    before = memory or Memory.blank(periods[0])
    verdicts, after = screen(
        before, data.y - effect, np.abs(effect) + habits.leeway, periods, n_settled
    )
    stand_ins, shifts = habits.conformed(verdicts.stand_ins + effect, data.y), verdicts.shifts
    if memory is None and findings.settled.size:
        steps, values, decided = findings.settled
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
    y: np.ndarray, leeway: np.ndarray, periods: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, Memory]:
    """Each outlier's stand-in, the suspects of the forward pass, and the memory after that."""
    blank, n_settled = Memory.blank(periods[0]), len(y) - N_CONFIRMING + 1
    forwards, memory = screen(blank, y, leeway, periods, n_settled)
    backwards, _ = screen(blank, y[::-1], leeway[::-1], periods, n_settled)
    suspects = ~np.isnan(forwards.stand_ins)
    if not suspects.any() and np.isnan(backwards.stand_ins).all():
        return forwards.stand_ins, suspects, memory
    ahead, behind = _lone_stand_ins(forwards), _lone_stand_ins(backwards)[::-1]
    stand_ins = np.where(forwards.judged, ahead, behind) / 2
    stand_ins += np.where(backwards.judged[::-1], behind, ahead) / 2
    confirmed = ~np.isnan(backwards.stand_ins[::-1]) | ~backwards.judged[::-1]
    for rows in _bursts(y, forwards):
        if confirmed[rows[-1]]:
            stand_ins[rows] = _continued(y, rows, forwards.stand_ins[rows[0]], periods[0])
    return stand_ins, suspects, memory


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
    y: np.ndarray, leeway: np.ndarray, periods: Sequence[int], stand_ins: np.ndarray
) -> np.ndarray:
    """The stand-ins, with those of the outliers that the first ones had hidden."""
    found = ~np.isnan(stand_ins)
    for _ in range(_MORE_ROUNDS):
        if not found.any():
            break
        more = _from_both_sides(np.where(np.isnan(stand_ins), y, stand_ins), leeway, periods)[0]
        more[-N_CONFIRMING:] = np.nan  # These stay as the screen's memory has them.
        found = ~np.isnan(more)
        stand_ins = np.where(found, more, stand_ins)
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
