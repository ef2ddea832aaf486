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
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import borrower, compiled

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
_N_PARTS = 12
_ROUNDING = 1e-9


class Memory(NamedTuple):
    """What the screen keeps of the steps so far. Each array has a row for each series."""

    values: np.ndarray
    accepted: np.ndarray
    """The latest values, from old to new; and the same with stand-ins for suspects and holes."""
    errors: np.ndarray
    """The latest sizes of error that were not 0, as a ring for each rule."""
    counts: np.ndarray
    """For each rule, how many errors went into its ring, and how many values it has predicted."""
    records: np.ndarray
    """The largest surprises ever among the accepted values, largest first."""
    jumps: np.ndarray
    """For each period, a ring of the largest fall and rise in each twelfth of two cycles."""
    run: np.ndarray
    """The errors of the latest values, as far as they were suspects in a row; then 0."""
    limit: np.ndarray
    """The error beyond which the first of those became a suspect."""
    tallies: np.ndarray
    """The rule that judged it; the steps missing since the last value; and all steps so far."""

    @classmethod
    def blank(cls, size: int, periods: Sequence[int]) -> "Memory":
        """The memory before ``size`` series."""
        n_errors = min(max(_N_CYCLES * periods[0], 60), 500)
        reach = max(n_errors, _N_CYCLES * periods[0]) + 2 * _N_AVERAGED
        n_parts = max((2 * x + x // _N_PARTS) // max(x // _N_PARTS, 1) + 2 for x in periods)
        return cls(
            values=np.zeros((size, reach)),
            accepted=np.zeros((size, reach)),
            errors=np.zeros((size, _N_RULES, n_errors)),
            counts=np.zeros((size, _N_RULES, 2), np.intp),
            records=np.zeros((size, _N_RECORDS)),
            jumps=np.zeros((size, len(periods), n_parts, 2)),
            run=np.zeros((size, N_CONFIRMING)),
            limit=np.zeros(size),
            tallies=np.zeros((size, 3), np.intp),
        )


class Verdicts(NamedTuple):
    """What the screen made of each value."""

    stand_ins: np.ndarray
    """NaN unless the value was a suspect."""
    shifts: np.ndarray
    """The size of the shift that the value confirmed, or 0."""
    judged: np.ndarray
    """Whether enough was known to judge it."""
    runs: np.ndarray
    """The memory's ``run`` before it, but for the last place, which is always empty."""
    turns: np.ndarray
    """The usual change into its phase of the season, if the latest judge was seasonal."""


def screen(
    memory: Memory,
    y: np.ndarray,
    bounds: np.ndarray,
    leeway: np.ndarray,
    periods: Sequence[int],
    checked: np.ndarray,
) -> Verdicts:
    """Judge the next values of the series between ``bounds``, and change ``memory`` in place.

    Each value may miss by its ``leeway`` more. ``periods`` are the season, then longer cycles in
    which peaks recur. The caller will check a series' verdicts before its row ``checked`` against
    later values.
    """
    n = len(y)
    runs = np.zeros((n, N_CONFIRMING - 1))
    verdicts = Verdicts(np.full(n, np.nan), np.zeros(n), np.zeros(n, bool), runs, np.zeros(n))
    # Copies, since a read-only or strided array would make numba compile again.
    _screen(*memory, *map(np.array, (y, bounds, leeway, periods, checked)), *verdicts)
    return verdicts


@compiled
def _screen(
    last_values: np.ndarray,
    last_accepted: np.ndarray,
    all_errors: np.ndarray,
    all_counts: np.ndarray,
    all_records: np.ndarray,
    all_jumps: np.ndarray,
    all_runs: np.ndarray,
    limits: np.ndarray,
    tallies: np.ndarray,
    new: np.ndarray,
    bounds: np.ndarray,
    leeway: np.ndarray,
    periods: np.ndarray,
    checked: np.ndarray,
    stand_ins: np.ndarray,
    shifts: np.ndarray,
    judged: np.ndarray,
    runs: np.ndarray,
    turns: np.ndarray,
) -> None:
    reach, season, predictions = last_values.shape[1], periods[0], np.empty(_N_RULES)
    values, accepted = np.empty(reach + len(new)), np.empty(reach + len(new))
    for i in range(len(limits)):
        errors, counts, records, run = all_errors[i], all_counts[i], all_records[i], all_runs[i]
        judge, n_missing, n_steps = tallies[i, 0], tallies[i, 1], tallies[i, 2]
        t, n_run, limit, jumps = min(n_steps, reach) - 1, 0, limits[i], all_jumps[i]
        for u in range(t + 1):
            values[u], accepted[u] = last_values[i, u], last_accepted[i, u]
        while run[n_run]:
            n_run += 1
        for row in range(bounds[i], bounds[i + 1]):
            for u in range(n_run):
                runs[row, u] = run[u]
            y = new[row]
            if math.isnan(y) and not n_steps:
                continue
            t, n_steps = t + 1, n_steps + 1
            values[t] = accepted[t] = y
            if not t:
                continue
            _note_jump(y - accepted[t - 1], n_steps, periods, jumps)
            _predict(accepted, t, season, predictions)
            if judge >= _SEASONAL_RULE:
                turns[row] = predictions[_SEASONAL_RULE] - accepted[t - 1]
            if math.isnan(y):
                seasonal = predictions[_SEASONAL_RULE]
                accepted[t] = accepted[t - 1] if math.isnan(seasonal) else seasonal
                n_missing += 1
                continue
            if n_run and not y and t >= season > 1 and not values[t - season]:
                continue  # Closed as usual, which says nothing of a shift.
            judged[row], miss = counts[0, 1] >= _MIN_JUDGED, y - predictions[judge]
            if n_run and miss * math.copysign(1.0, run[0]) > limit / 2 and _differ(y, y - miss):
                n_run += 1
            else:
                n_run = 0
                if _may_be_suspect(y, predictions, errors, counts):
                    judge, limit = _choose_judge(errors, counts, predictions)
                    expected = predictions[judge]
                    limit *= _height(accepted, t, expected, errors.shape[1])
                    limit = max(limit, _MULTIPLE * records[-1])
                    miss, jump = y - expected, y - accepted[t - 1]
                    if not accepted[t - 1] and judge >= _SEASONAL_RULE and expected > limit:
                        jump = miss  # After a closed day, compare with the usual opening day.
                    far = min(abs(miss), 2 * abs(jump)) > limit * (1 + n_missing) + leeway[row]
                    far = far and _differ(y, expected) and _differ(y, accepted[t - 1])
                    far = far and not _returns(accepted, t, min(limit, abs(miss) / 2) / 2)
                    if far and row >= checked[i]:
                        travel = _travel(accepted, t, season, errors.shape[1])
                        far = abs(miss) > _TRAVEL * travel * (1 + 12 / counts[0, 1])
                    n_run = int(far and not _recurs(jump, n_steps, periods, jumps))
                _record(y, predictions, errors, counts)
                if not n_run and judged[row] and not n_missing:
                    _note(_surprise(y, predictions), records)
            n_missing = 0
            if n_run:
                run[n_run - 1] = miss
                accepted[t] = stand_ins[row] = predictions[judge]
            if n_run == N_CONFIRMING:
                shifts[row], n_run = _median(run[0], run[1], run[2]), 0
                _note(abs(run[0]), records)
                _reinstate(values, accepted, t)
        for u in range(n_run, N_CONFIRMING):
            run[u] = 0.0
        first = max(t + 1 - reach, 0)
        for u in range(first, t + 1):
            last_values[i, u - first], last_accepted[i, u - first] = values[u], accepted[u]
        tallies[i, 0], tallies[i, 1], tallies[i, 2], limits[i] = judge, n_missing, n_steps, limit


@borrower
def _differ(a: float, b: float) -> bool:
    return abs(a - b) > _ROUNDING * (abs(a) + abs(b))


@borrower
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@borrower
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


@borrower
def _usual(accepted: np.ndarray, t: int, season: int, n_cycles: int) -> float:
    """The median of the same phase in the last cycles."""
    if n_cycles < 2:
        return accepted[t - season] if n_cycles else math.nan
    a, b = accepted[t - season], accepted[t - 2 * season]
    return _median(a, b, accepted[t - 3 * season]) if n_cycles > 2 else (a + b) / 2


@borrower
def _record(y: float, predictions: np.ndarray, errors: np.ndarray, counts: np.ndarray) -> None:
    for rule in range(_N_RULES):
        counts[rule, 1] += not math.isnan(predictions[rule])
        if _differ(y, predictions[rule]):
            errors[rule, counts[rule, 0] % errors.shape[1]] = abs(y - predictions[rule])
            counts[rule, 0] += 1


@borrower
def _surprise(y: float, predictions: np.ndarray) -> float:
    """The error of the rule that came nearest."""
    least = math.inf
    for prediction in predictions:
        least = abs(y - prediction) if abs(y - prediction) < least else least
    return least


@borrower
def _note(surprise: float, records: np.ndarray) -> None:
    for i in range(len(records)):
        if surprise > records[i]:
            records[i], surprise = surprise, records[i]


@borrower
def _n_larger(n_errors: int) -> int:
    """How many errors may exceed a large one. Of very few, none."""
    return n_errors // _RARITY + (n_errors >= 12)


@borrower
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


@borrower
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


@borrower
def _height(accepted: np.ndarray, t: int, prediction: float, reach: int) -> float:
    """How many times the recent values a prediction is, or 1. Noise often grows with the level."""
    total, count = 0.0, min(t, reach)
    for u in range(t - count, t):
        total += abs(accepted[u])
    return max(abs(prediction) * count / total, 1.0) if total else 1.0


@borrower
def _travel(accepted: np.ndarray, t: int, season: int, reach: int) -> float:
    """How far the last value is from those of its phase within ``reach`` steps."""
    furthest = 0.0
    for u in range(t - 1 - season, max(t - 1 - reach, -1), -season):
        furthest = max(furthest, abs(accepted[t - 1] - accepted[u]))
    return furthest


@borrower
def _returns(accepted: np.ndarray, t: int, near: float) -> bool:
    """Whether a value is back at a level that the series held a little earlier."""
    count = 0
    for u in range(max(t - _RECENT, 0), t):
        count = count + 1 if abs(accepted[u] - accepted[t]) <= near else 0
        if count == N_CONFIRMING:
            return True
    return False


@borrower
def _note_jump(jump: float, step: int, periods: np.ndarray, jumps: np.ndarray) -> None:
    for k in range(len(periods)):
        part, within = divmod(step, max(periods[k] // _N_PARTS, 1))
        at = part % jumps.shape[1]
        if not within:
            jumps[k, at, 0] = jumps[k, at, 1] = 0.0
        if abs(jump) > jumps[k, at, int(jump > 0)]:
            jumps[k, at, int(jump > 0)] = abs(jump)


@borrower
def _recurs(jump: float, step: int, periods: np.ndarray, jumps: np.ndarray) -> bool:
    """Whether a jump of half the size came a cycle or two before. Feasts move, so look around."""
    for k in range(len(periods)):
        slack = periods[k] // _N_PARTS
        for cycle in range(1, 3 if periods[k] > 1 else 1):
            then, size = step - cycle * periods[k], max(slack, 1)
            for part in range(max(then - slack, 0) // size, (then + slack) // size + 1):
                if jumps[k, part % jumps.shape[1], int(jump > 0)] > abs(jump) / 2:
                    return True
    return False


@borrower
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
