"""The compiled screen for outliers, which judges each value by the values before it.

Five simple rules predict each value: the last value, the mean of the last four, a line, and the
first two again around the usual season. The rule with the smallest large errors of late is the
judge. A value is *suspect* if the judge misses it by several times those errors, it stands clear
of the last value, and no like jump came a season or a year before. Its prediction stands in for it.
In a series that wanders, a jump is usually real. So where nothing is yet known of what follows, a
suspect must also be further out than the series has moved in the last few cycles.

Three suspects in a row, on one side, confirm a shift in level. Errors of 0 are not counted, so a
sale of a rarely sold item is held against the earlier sales, not against the days between them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper

N_CONFIRMING = 3
_N_RULES, _N_AVERAGED, _N_CYCLES = 5, 4, 3
_SEASONAL_RULE = 3
_MULTIPLE = 3.0
"""A suspect's error is this many times a large error: for normal noise, about 7 deviations."""
_RARITY = 25
"""A large error is one that only one in this many exceeds."""
_N_RECORDS = 3
"""A surprise that has come this often, as floods and price spikes do, is normal for the series."""
_MIN_JUDGED, _RECENT = 6, 30
_TRAVEL = 0.7
"""The share of the series' recent travel that a miss must exceed; more in a short series."""
_ROUNDING = 1e-9


class Memory(NamedTuple):
    """What the screen keeps of the steps so far. Arrays run from old to new."""

    values: np.ndarray
    accepted: np.ndarray
    """The values, with stand-ins for suspects and holes."""
    errors: np.ndarray
    """The latest sizes of error that were not 0, as a ring for each rule."""
    counts: np.ndarray
    """For each rule, how many errors went into its ring, and how many values it has predicted."""
    records: np.ndarray
    """The largest surprises ever among the accepted values, largest first."""
    run: np.ndarray
    """The errors of the latest values, as far as they were suspects in a row; then NaN."""
    limit: float
    """The error beyond which the first of those became a suspect."""
    judge: int
    n_missing: int
    """The steps missing since the last value."""

    @classmethod
    def blank(cls, season: int) -> "Memory":
        """The memory before a series."""
        empty = np.zeros(0)
        return cls._make([empty, empty, *(field[0] for field in _blanks(1, season)), 0.0, 0, 0])


class Verdicts(NamedTuple):
    """What the screen made of each value."""

    stand_ins: np.ndarray
    """NaN unless the value was a suspect."""
    shifts: np.ndarray
    """The size of the shift that the value confirmed, or 0."""
    judged: np.ndarray
    """Whether enough was known to judge it."""


def screen(
    memory: Memory, y: np.ndarray, leeway: np.ndarray, periods: Sequence[int], n_checked: int = 0
) -> tuple[Verdicts, Memory]:
    """Judge the next values, each of which may miss by its ``leeway`` more.

    ``periods`` are the season, then longer cycles in which peaks recur. The caller will check the
    first ``n_checked`` verdicts against later values.
    """
    values, accepted = np.concatenate([memory.values, y]), np.concatenate([memory.accepted, y])
    arrays = values, accepted, *map(np.array, memory[2:6])
    *verdicts, limit, judge, n_missing = _screen(
        *arrays, *memory[6:], np.array(leeway), n_checked, np.array(periods)
    )
    reach = _reach(periods)
    kept = values[-reach:].copy(), accepted[-reach:].copy()
    return Verdicts(*verdicts), Memory._make([*kept, *arrays[2:], limit, judge, n_missing])


def screen_whole(
    y: np.ndarray, bounds: np.ndarray, leeway: np.ndarray, periods: Sequence[int]
) -> tuple[Verdicts, Iterator[Memory]]:
    """``screen`` for each of the series between ``bounds``, from its start.

    The caller will check the verdicts against later values, but for the last two of a series.
    """
    arrays = np.array(y), np.array(y), *_blanks(len(bounds) - 1, periods[0])
    *verdicts, limits, judges, holes = _screen_each(
        *arrays, np.array(bounds), np.array(leeway), np.array(periods)
    )

    def memories() -> Iterator[Memory]:
        reach, (values, accepted) = _reach(periods), arrays[:2]
        scalars = limits.tolist(), judges.tolist(), holes.tolist()
        for (first, stop), rest in zip(pairwise(bounds.tolist()), zip(*arrays[2:], *scalars)):
            rows = slice(max(first, stop - reach), stop)
            yield Memory(values[rows].copy(), accepted[rows].copy(), *rest)

    return Verdicts(*verdicts), memories()


def _n_errors(season: int) -> int:
    return min(max(3 * season, 60), 500)


def _reach(periods: Sequence[int]) -> int:
    """How many of the latest values the rules can read."""
    return max(_n_errors(periods[0]), _N_CYCLES * max(periods[0], max(periods) * 3 // 4)) + 8


def _blanks(size: int, season: int) -> tuple[np.ndarray, ...]:
    """The errors, counts, records and run of a ``Memory`` before each of ``size`` series."""
    errors = np.zeros((size, _N_RULES, _n_errors(season)))
    counts, runs = np.zeros((size, _N_RULES, 2), np.intp), np.full((size, N_CONFIRMING), np.nan)
    return errors, counts, np.zeros((size, _N_RECORDS)), runs


@compiled
def _screen_each(
    values: np.ndarray,
    accepted: np.ndarray,
    errors: np.ndarray,
    counts: np.ndarray,
    records: np.ndarray,
    runs: np.ndarray,
    bounds: np.ndarray,
    leeway: np.ndarray,
    periods: np.ndarray,
) -> tuple[np.ndarray, ...]:
    n, size = len(values), len(bounds) - 1
    stand_ins, shifts, judged = np.empty(n), np.zeros(n), np.zeros(n, np.bool_)
    limits, judges, holes = (
        np.zeros(size),
        np.zeros(size, np.intp),
        np.zeros(size, np.intp),
    )
    for i in range(size):
        first, stop = bounds[i], bounds[i + 1]
        own_stand_ins, own_shifts, own_judged, limits[i], judges[i], holes[i] = _screen(
            values[first:stop], accepted[first:stop], errors[i], counts[i], records[i], runs[i],
            limits[i], judges[i], holes[i], leeway[first:stop], stop - first - N_CONFIRMING + 1,
            periods,
        )  # fmt: skip
        for t in range(stop - first):
            stand_ins[first + t], shifts[first + t] = own_stand_ins[t], own_shifts[t]
            judged[first + t] = own_judged[t]
    return stand_ins, shifts, judged, limits, judges, holes


@compiled
def _screen(
    values: np.ndarray,
    accepted: np.ndarray,
    errors: np.ndarray,
    counts: np.ndarray,
    records: np.ndarray,
    run: np.ndarray,
    limit: float,
    judge: int,
    n_missing: int,
    leeway: np.ndarray,
    n_checked: int,
    periods: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int, int]:
    """Judge the values that have a ``leeway``, and change the arrays of a ``Memory`` in place."""
    n = len(leeway)
    stand_ins, shifts, judged = np.empty(n), np.zeros(n), np.zeros(n, np.bool_)
    predictions, n_run = np.empty(_N_RULES), 0
    while not math.isnan(run[n_run]):
        n_run += 1
    for row in range(n):
        t, stand_ins[row] = len(values) - n + row, math.nan
        y = values[t]
        if not t:
            continue
        _predict(accepted, t, periods[0], predictions)
        if math.isnan(y):
            seasonal = predictions[_SEASONAL_RULE]
            accepted[t], n_missing = (
                accepted[t - 1] if math.isnan(seasonal) else seasonal,
                n_missing + 1,
            )
            continue
        if n_run and not y and t >= periods[0] > 1 and not values[t - periods[0]]:
            continue  # Closed as usual, which says nothing of a shift.
        judged[row], miss = counts[0, 1] >= _MIN_JUDGED, y - predictions[judge]
        if not (n_run and miss * math.copysign(1.0, run[0]) > limit / 2 and _differ(y, y - miss)):
            n_run = 0
            if _may_be_suspect(y, predictions, errors, counts):
                judge, limit = _choose_judge(errors, counts, predictions)
                limit *= _height(accepted, t, predictions[judge], errors.shape[1])
                limit = max(limit, _MULTIPLE * records[-1])
                miss, jump = y - predictions[judge], y - accepted[t - 1]
                if not accepted[t - 1] and judge >= _SEASONAL_RULE and predictions[judge] > limit:
                    jump = miss  # It always jumps when it opens.
                far = min(abs(miss), 2 * abs(jump)) > limit * (1 + n_missing) + leeway[row]
                far = far and _differ(y, predictions[judge]) and _differ(y, accepted[t - 1])
                far = far and not _returns(accepted, t, min(limit, abs(miss) / 2) / 2)
                if far and row >= n_checked:
                    travel = _travel(accepted, t, periods[0], errors.shape[1])
                    far = abs(miss) > _TRAVEL * travel * (1 + 12 / counts[0, 1])
                n_run = int(far and not _recurs(values, accepted, t, jump, periods))
            _record(y, predictions, errors, counts)
            if not n_run and judged[row] and not n_missing:
                _note(_surprise(y, predictions), records)
        else:
            n_run += 1
        n_missing = 0
        if n_run:
            run[n_run - 1] = miss
            accepted[t] = stand_ins[row] = predictions[judge]
        if n_run == N_CONFIRMING:
            shifts[row], n_run = _median(run[0], run[1], run[2]), 0
            _note(abs(run[0]), records)
            _reinstate(values, accepted, t)
    for i in range(n_run, N_CONFIRMING):
        run[i] = math.nan
    return stand_ins, shifts, judged, limit, judge, n_missing


@helper
def _differ(a: float, b: float) -> bool:
    return abs(a - b) > _ROUNDING * (abs(a) + abs(b))


@helper
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def _predict(accepted: np.ndarray, t: int, season: int, predictions: np.ndarray) -> None:
    """Write each rule's prediction of step ``t``; NaN if the series is too short for it."""
    last, count = accepted[t - 1], min(t, _N_AVERAGED)
    n_cycles = min((t - count) // season, _N_CYCLES) if season > 1 else 0
    total = usual_total = 0.0
    for lag in range(1, count + 1):
        total += accepted[t - lag]
        usual_total += _usual(accepted, t - lag, season, n_cycles)
    usual = _usual(accepted, t, season, n_cycles)
    predictions[0], predictions[1] = last, total / count
    predictions[2] = last + (last - accepted[t - 3]) / 2 if t > 2 else math.nan
    predictions[_SEASONAL_RULE] = last + (usual - _usual(accepted, t - 1, season, n_cycles))
    predictions[4] = usual + (total - usual_total) / count


@helper
def _usual(accepted: np.ndarray, t: int, season: int, n_cycles: int) -> float:
    """The median of the same phase in the last cycles."""
    if n_cycles < 2:
        return accepted[t - season] if n_cycles else math.nan
    a, b = accepted[t - season], accepted[t - 2 * season]
    return _median(a, b, accepted[t - 3 * season]) if n_cycles > 2 else (a + b) / 2


@helper
def _record(y: float, predictions: np.ndarray, errors: np.ndarray, counts: np.ndarray) -> None:
    for rule in range(_N_RULES):
        counts[rule, 1] += not math.isnan(predictions[rule])
        if _differ(y, predictions[rule]):
            errors[rule, counts[rule, 0] % errors.shape[1]] = abs(y - predictions[rule])
            counts[rule, 0] += 1


@helper
def _surprise(y: float, predictions: np.ndarray) -> float:
    """The error of the rule that came nearest."""
    least = math.inf
    for prediction in predictions:
        least = abs(y - prediction) if abs(y - prediction) < least else least
    return least


@helper
def _note(surprise: float, records: np.ndarray) -> None:
    for i in range(len(records)):
        if surprise > records[i]:
            records[i], surprise = surprise, records[i]


@helper
def _n_larger(n_errors: int) -> int:
    """How many errors may exceed a large one. Of very few, none."""
    return n_errors // _RARITY + (n_errors >= 12)


@helper
def _may_be_suspect(
    y: float, predictions: np.ndarray, errors: np.ndarray, counts: np.ndarray
) -> bool:
    """Whether any rule is far out. For most values, a few of the past errors show that none is."""
    for rule in range(_N_RULES):
        if counts[rule, 1] >= _MIN_JUDGED and _differ(y, predictions[rule]):
            n_errors, least = min(counts[rule, 0], errors.shape[1]), abs(y - predictions[rule])
            spare, i = _n_larger(n_errors), 0
            while i < n_errors and spare >= 0:
                spare, i = spare - (_MULTIPLE * errors[rule, i] >= least), i + 1
            if spare >= 0:
                return True
    return False


@helper
def _choose_judge(
    errors: np.ndarray, counts: np.ndarray, predictions: np.ndarray
) -> tuple[int, float]:
    """The rule with the tightest limit on its errors, and that limit. Few errors loosen it."""
    judge, tightest = 0, math.inf
    for rule in range(_N_RULES):
        if counts[rule, 1] >= _MIN_JUDGED and not math.isnan(predictions[rule]):
            n_errors, large = min(counts[rule, 0], errors.shape[1]), math.inf
            n_passed = 0
            while n_passed <= _n_larger(n_errors) and large > 0:  # Step down from the largest.
                below = 0.0
                for i in range(n_errors):
                    below = max(below, errors[rule, i]) if errors[rule, i] < large else below
                for i in range(n_errors):
                    n_passed += errors[rule, i] == below
                large = below
            limit = _MULTIPLE * large * (1 + 6 / max(n_errors, 1))
            if limit < tightest:
                judge, tightest = rule, limit
    return judge, tightest


@helper
def _height(accepted: np.ndarray, t: int, prediction: float, reach: int) -> float:
    """How many times the recent values a prediction is, or 1. Noise often grows with the level."""
    total, count = 0.0, min(t, reach)
    for u in range(t - count, t):
        total += abs(accepted[u])
    return max(abs(prediction) * count / total, 1.0) if total else 1.0


@helper
def _travel(accepted: np.ndarray, t: int, season: int, reach: int) -> float:
    """How far the last value is from those of its phase within ``reach`` steps."""
    furthest = 0.0
    for u in range(t - 1 - season, max(t - 1 - reach, -1), -season):
        furthest = max(furthest, abs(accepted[t - 1] - accepted[u]))
    return furthest


@helper
def _returns(accepted: np.ndarray, t: int, near: float) -> bool:
    """Whether a value is back at a level that the series held a little earlier."""
    count = 0
    for u in range(max(t - _RECENT, 0), t):
        count = count + 1 if abs(accepted[u] - accepted[t]) <= near else 0
        if count == N_CONFIRMING:
            return True
    return False


@helper
def _recurs(
    values: np.ndarray, accepted: np.ndarray, t: int, jump: float, periods: np.ndarray
) -> bool:
    """Whether a jump of half the size came a cycle or two before. Feasts move, so look around."""
    for period in periods:
        slack = period // 12
        for cycle in range(1, 3 if period > 1 else 1):
            for u in range(max(t - cycle * period - slack, 1), t - cycle * period + slack + 1):
                if (values[u] - accepted[u - 1]) / jump > 0.5:
                    return True
    return False


@helper
def _reinstate(values: np.ndarray, accepted: np.ndarray, t: int) -> None:
    """Accept the suspects that confirmed a shift at step ``t``."""
    first, count = t, 1
    while count < N_CONFIRMING and first:
        first -= 1
        count += _differ(values[first], accepted[first])
    for u in range(first, t + 1):
        if not math.isnan(values[u]):
            accepted[u] = values[u]
        elif u:
            accepted[u] = accepted[u - 1]
