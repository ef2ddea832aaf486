"""A small compiled minimiser for smooth objectives of a few parameters, within bounds.

The caller owns the loop and evaluates the objective itself, because numba cannot cache code that
receives a function as an argument. The same loop runs in Python and in a ``@compiled`` function.

Examples
--------
>>> import numpy as np
>>> search = begin(np.zeros(2), np.full(2, -1.0), np.full(2, 1.0), 1e-12)
>>> while search.running:
...     miss = search.trial - np.array([0.5, 3.0])
...     search.gradient[:] = 2 * miss
...     search = advance(search, miss @ miss, False)
>>> search.best.round(4).tolist()
[0.5, 1.0]
"""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper

MAX_EVALUATIONS = 400
_LONGEST_MOVE = 1.0
"""The furthest that one parameter moves at once, so parameters should be of order 1."""
_RIDGE = 0.02
"""The share of the mean curvature that is added to a supplied one, which may be singular."""


class Search(NamedTuple):
    """A minimisation under way. Its arrays are changed in place."""

    trial: np.ndarray
    """Where to evaluate the objective next."""
    gradient: np.ndarray
    """The caller writes the gradient at ``trial`` here."""
    curvature: np.ndarray
    """The caller may write an estimate of the Hessian at ``trial`` here, such as Gauss-Newton's."""
    best: np.ndarray
    best_gradient: np.ndarray
    hessian: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    tolerance: float
    value: float
    """The objective at ``best``; infinite if it could not be evaluated at the start."""
    n_evaluations: int
    running: bool


@compiled
def begin(start: np.ndarray, lower: np.ndarray, upper: np.ndarray, tolerance: float) -> Search:
    """Open a search, which ends when the objective can fall by no more than ``tolerance``."""
    size = len(start)
    trial, best, hessian = np.zeros(size), np.zeros(size), np.zeros((size, size))
    for i in range(size):
        trial[i] = best[i] = _clip(start[i], lower[i], upper[i])
        hessian[i, i] = 1.0
    gradient, curvature = np.zeros(size), np.zeros((size, size))
    return Search(
        trial, gradient, curvature, best, np.zeros(size), hessian, lower, upper, tolerance,
        math.inf, 0, True,
    )  # fmt: skip


@compiled
def advance(search: Search, value: float, has_curvature: bool) -> Search:
    """Take in the objective at ``search.trial``, and choose the next trial.

    With ``has_curvature`` the step is Levenberg-Marquardt's, from ``search.curvature``. That is
    the quickest way to go far, so supply it for the first few evaluations. Otherwise the step is
    BFGS's, which converges faster at the end. A value that is not finite shortens the step.
    """
    trial, gradient, curvature, best, best_gradient, hessian, lower, upper = search[:8]
    slope = total = 0.0
    for i in range(len(best)):
        slope += best_gradient[i] * (trial[i] - best[i])
        total += gradient[i]
    gain = search.value - value if math.isfinite(value + total) else -math.inf
    if gain > 0:
        if has_curvature:
            _adopt(curvature, hessian)
        elif search.n_evaluations:
            _learn(search)
        for i in range(len(best)):
            best[i], best_gradient[i] = trial[i], gradient[i]
        promise = _propose(search)
        # One small promise may come from a poor Hessian, so the last step must be small too.
        running = promise > search.tolerance or (promise > 0 and gain > 100 * search.tolerance)
    else:
        # Back off to the lowest point of the parabola through what is known.
        shrink = _clip(0.5 * slope / (gain + slope), 0.1, 0.5) if slope < 0 else 0.1
        for i in range(len(best)):
            trial[i] = best[i] + shrink * (trial[i] - best[i])
        value, running = search.value, -slope * shrink > 0.1 * search.tolerance
    count = search.n_evaluations + 1
    return Search(
        trial, gradient, curvature, best, best_gradient, hessian, lower, upper, search.tolerance,
        value, count, running and count < MAX_EVALUATIONS,
    )  # fmt: skip


@helper
def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@helper
def _adopt(curvature: np.ndarray, hessian: np.ndarray) -> None:
    """Take the supplied curvature as the Hessian, with a ridge."""
    size, trace = len(hessian), 1e-8
    for i in range(size):
        trace += curvature[i, i]
    for i in range(size):
        for j in range(size):
            hessian[i, j] = curvature[i, j]
        hessian[i, i] += _RIDGE * trace / size


@helper
def _learn(search: Search) -> None:
    """Update the Hessian by BFGS, with Powell's damping to keep it positive definite."""
    hessian, size = search.hessian, len(search.best)
    expected, seen = np.zeros(size), np.zeros(size)
    expected_bend = seen_bend = 0.0
    for i in range(size):
        for j in range(size):
            expected[i] += hessian[i, j] * (search.trial[j] - search.best[j])
        seen[i] = search.gradient[i] - search.best_gradient[i]
        expected_bend += expected[i] * (search.trial[i] - search.best[i])
        seen_bend += seen[i] * (search.trial[i] - search.best[i])
    if not expected_bend > 0:
        return
    if seen_bend < 0.2 * expected_bend:
        share = 0.8 * expected_bend / (expected_bend - seen_bend)
        for i in range(size):
            seen[i] = share * seen[i] + (1 - share) * expected[i]
        seen_bend = 0.2 * expected_bend
    for i in range(size):
        for j in range(size):
            hessian[i, j] += (
                seen[i] * seen[j] / seen_bend - expected[i] * expected[j] / expected_bend
            )


@helper
def _propose(search: Search) -> float:
    """Set the next trial by a Newton step from the best point; return the fall that it promises."""
    best, gradient, size = search.best, search.best_gradient, len(search.best)
    held, step = np.zeros(size), np.zeros(size)
    for i in range(size):
        held[i] = _room(search, i, -gradient[i]) == 0
    blocked = True
    while blocked:  # Hold each parameter that the step would push through the bound it is on.
        newton_step(search.hessian, gradient, held, step)
        blocked = False
        for i in range(size):
            if not held[i] and step[i] != 0 and _room(search, i, step[i]) == 0:
                held[i] = blocked = True
    length, promise = 1.0, 0.0
    for i in range(size):
        promise -= 0.5 * gradient[i] * step[i]
        reach = _clip(_room(search, i, step[i]), 0.0, _LONGEST_MOVE)
        if length * abs(step[i]) > reach:
            length = reach / abs(step[i])
    for i in range(size):
        search.trial[i] = _clip(best[i] + length * step[i], search.lower[i], search.upper[i])
    return promise


@helper
def _room(search: Search, i: int, direction: float) -> float:
    """How far parameter ``i`` is from the bound that lies in ``direction``."""
    room = search.best[i] - search.lower[i] if direction < 0 else search.upper[i] - search.best[i]
    return room if room > 1e-10 else 0.0


@helper
def newton_step(
    hessian: np.ndarray, gradient: np.ndarray, held: np.ndarray, step: np.ndarray
) -> None:
    """Solve ``hessian @ step = -gradient`` by Cholesky, with no step in the ``held`` parameters."""
    size = len(step)
    factor = np.zeros((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = hessian[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j]
            else:  # An infinite pivot takes the parameter out of the system.
                least = 1e-12 * hessian[i, i]
                factor[i, i] = math.inf if held[i] else math.sqrt(_clip(rest, least, math.inf))
        rest = -gradient[i]
        for k in range(i):
            rest -= factor[i, k] * step[k]
        step[i] = rest / factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]
