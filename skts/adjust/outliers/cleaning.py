"""Series as a robust model sees them: with stand-ins for their outliers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skts.adjust.outliers.disruptions import disruptions
from skts.adjust.outliers.domain import Domain
from skts.adjust.outliers.screen import N_CONFIRMING, Memory, Verdicts, screen
from skts.arrays import ranges
from skts.history import Data, Panel, Segment, owners, steps_of

_MORE_ROUNDS = 2
_LONGEST_BURST = 15
_REWEIGHTINGS = 4


class Findings(NamedTuple):
    """What the screen learnt from the training data. Each array has a row for each series."""

    least: np.ndarray
    whole: np.ndarray
    leeway: np.ndarray
    peak: np.ndarray
    """The fields of its ``Domain``. The leeway is infinite if it is not screened."""
    start: np.ndarray
    first: np.ndarray
    length: np.ndarray
    """The step and the value at which the screen began, and how many steps it read."""
    slopes: np.ndarray
    centres: np.ndarray
    """The effect of the covariates is ``(X - centres) @ slopes``."""

    @classmethod
    def blank(cls, size: int, n_covariates: int) -> "Findings":
        """For series that ``fit`` never saw. With covariates, those are not screened."""
        slopes, leeway = np.zeros(n_covariates), np.inf if n_covariates else 0.0
        fields = -np.inf, False, leeway, 0.0, 0, np.nan, 0, slopes, slopes
        return cls(*(np.array([x]).repeat(size, axis=0) for x in fields))

    def at(self, series: np.ndarray) -> "Findings":
        """Those of these series. The last row serves any with a higher number."""
        return Findings(*(field.take(series, axis=0, mode="clip") for field in self))

    @property
    def domain(self) -> Domain:
        return Domain(self.least, self.whole, self.leeway, self.peak)

    def effect(self, data: Data) -> np.ndarray:
        """What the covariates add to each value."""
        if not self.slopes.size:
            return np.zeros(len(data))
        slopes, centres = (x.repeat(data.lengths, axis=0) for x in (self.slopes, self.centres))
        return np.nansum((data.X - centres) * slopes, axis=1)


class Screened(NamedTuple):
    """Training data after screening."""

    y: np.ndarray
    findings: Findings
    decided: np.ndarray
    """Where later values gave the verdict: rows of series, steps, values and stand-ins (or NaN)."""
    memory: Memory

    @classmethod
    def joined(cls, parts: list["Screened"]) -> "Screened":
        """The series of each part after those of the one before."""
        if len(parts) == 1:
            return parts[0]
        y, findings, decided, memories = zip(*parts)
        found, memory = (map(np.concatenate, zip(*each)) for each in (findings, memories))
        return cls(np.hstack(y), Findings(*found), np.hstack(decided), Memory(*memory))


def clean_training(data: Panel, periods: Sequence[int]) -> Screened:
    """Screen forwards and backwards. A value is an outlier unless either pass clears it.

    So a yearly peak is kept in its first year too. Shifts that last stay in.
    """
    bounds, lengths, width = data.bounds, data.lengths, data.X.shape[1]
    domain, regressions = Domain.of(data.y, bounds, periods[0]), np.zeros((2, len(lengths), width))
    screened = lengths > 2 * width  # More covariates than this would explain any value.
    domain.leeway[~screened] = np.inf
    for i in screened.nonzero()[0] if width else ():
        regressions[:, i] = _regress(data.segment(i))
    findings = Findings(*domain, data.starts, data.y[bounds[:-1]], lengths, *regressions)
    effect = findings.effect(data)
    rest, leeway = data.y - effect, domain.leeway.repeat(lengths) + np.abs(effect)
    stand_ins, suspects, memory = _from_both_sides(rest, bounds, leeway, periods)
    if not suspects.any() and np.isnan(stand_ins).all():
        return Screened(data.y, findings, np.zeros((4, 0)), memory)
    stand_ins = _unmasked(rest, bounds, leeway, periods, stand_ins)
    # Within a longer cycle, what looks like a disruption may come every year.
    if len(periods) == 1 < periods[0]:
        has_suspects = np.logical_or.reduceat(suspects, bounds[:-1])
        for i in np.flatnonzero(has_suspects & (lengths > 4 * periods[0])).tolist():
            own = slice(bounds[i], bounds[i + 1])
            found = disruptions(rest[own], suspects[own], periods[0])
            stand_ins[own] = np.where(np.isnan(found), stand_ins[own], found)
    stand_ins += effect
    rows = np.flatnonzero(suspects | ~np.isnan(stand_ins))
    owner = owners(data, rows)
    stand_ins[rows] = domain.at(owner).conformed(stand_ins[rows], data.y[rows])
    decided = np.array([data.series[owner], steps_of(data)[rows], data.y[rows], stand_ins[rows]])
    return Screened(np.where(np.isnan(stand_ins), data.y, stand_ins), findings, decided, memory)


def clean(
    findings: Findings, decided: np.ndarray, data: Data, periods: Sequence[int], memory: Memory
) -> Verdicts:
    """Screen later values, each by those before it, and change ``memory`` in place.

    Values of the training data keep their verdicts.
    """
    effect, firsts, lengths = findings.effect(data), data.bounds[:-1], data.lengths
    rest, leeway = data.y - effect, findings.leeway.repeat(lengths) + np.abs(effect)
    skipped = findings.start - data.starts
    replays = _holds(data, np.arange(len(firsts)), skipped, findings.first)
    rest[ranges(firsts, skipped * replays)] = np.nan
    checked = firsts + replays * (skipped + findings.length - N_CONFIRMING + 1)
    verdicts = screen(memory, rest, data.bounds, leeway, periods, checked)
    rows = np.flatnonzero(~np.isnan(stand_ins := verdicts.stand_ins))
    domain = findings.domain.at(owners(data, rows))
    stand_ins[rows] = domain.conformed(stand_ins[rows] + effect[rows], data.y[rows])

    series, steps, values, verdict = decided[:, np.isin(decided[0], data.series)]
    own = np.asarray(data.series.searchsorted(series))
    skipped = steps.astype(np.intp) - data.starts[own]
    same = _holds(data, own, skipped, values)
    rows = (firsts[own] + skipped)[same]
    stand_ins[rows], verdicts.shifts[rows] = verdict[same], 0.0
    return verdicts


def _holds(data: Data, own: np.ndarray, skipped: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether the series at positions ``own`` have these values, ``skipped`` rows in."""
    # A transform before the model may round differently from one call to the next.
    same = np.isclose(data.y.take(data.bounds[own] + skipped, mode="clip"), values, 1e-12, 0)
    return same & (skipped >= 0) & (skipped < data.lengths[own])


def _screen_whole(
    y: np.ndarray, bounds: np.ndarray, leeway: np.ndarray, periods: Sequence[int]
) -> tuple[Verdicts, Memory]:
    """Screen from the start. Later values check the verdicts, but for a series' last two."""
    memory = Memory.blank(len(bounds) - 1, periods)
    return screen(memory, y, bounds, leeway, periods, bounds[1:] - N_CONFIRMING + 1), memory


def _from_both_sides(
    y: np.ndarray, bounds: np.ndarray, leeway: np.ndarray, periods: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, Memory]:
    """Each outlier's stand-in, the suspects of the forward pass, and the memory after that."""
    forwards, memory = _screen_whole(y, bounds, leeway, periods)
    backwards, _ = _screen_whole(y[::-1], len(y) - bounds[::-1], leeway[::-1], periods)
    suspects = ~np.isnan(forwards.stand_ins)
    if not suspects.any() and np.isnan(backwards.stand_ins).all():
        return forwards.stand_ins, suspects, memory
    ahead, behind = lone_stand_ins(forwards), lone_stand_ins(backwards)[::-1]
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
    y: np.ndarray,
    bounds: np.ndarray,
    leeway: np.ndarray,
    periods: Sequence[int],
    stand_ins: np.ndarray,
) -> np.ndarray:
    """Screen again without the outliers so far, whose large errors may have hidden smaller ones."""
    stand_ins, rows, found = stand_ins.copy(), np.arange(len(y)), ~np.isnan(stand_ins)
    for _ in range(_MORE_ROUNDS):
        if not found.any():
            break
        again = np.logical_or.reduceat(found, bounds[:-1])  # The series that have changed.
        lengths = (bounds[1:] - bounds[:-1])[again]
        rows, bounds = rows[ranges(bounds[:-1][again], lengths)], np.append(0, lengths.cumsum())
        cleaned = np.where(np.isnan(stand_ins[rows]), y[rows], stand_ins[rows])
        more = _from_both_sides(cleaned, bounds, leeway[rows], periods)[0]
        # The last values keep their verdicts, since an update may yet confirm them as a shift.
        more[bounds[1:, None] - 1 - np.arange(N_CONFIRMING)] = np.nan
        found = ~np.isnan(more)
        stand_ins[rows[found]] = more[found]
    return stand_ins


def lone_stand_ins(verdicts: Verdicts) -> np.ndarray:
    """The stand-ins of the suspects that are no part of a shift."""
    if not verdicts.shifts.any():
        return verdicts.stand_ins
    stand_ins, suspects = verdicts.stand_ins.copy(), np.flatnonzero(~np.isnan(verdicts.stand_ins))
    confirming = np.convolve(verdicts.shifts[suspects] != 0, np.ones(N_CONFIRMING))
    stand_ins[suspects[confirming[N_CONFIRMING - 1 :] > 0]] = np.nan
    return stand_ins


def _regress(data: Segment) -> tuple[np.ndarray, np.ndarray]:
    """The covariates' slopes, by Huber's regression of the changes; and their usual values."""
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
