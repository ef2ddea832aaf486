"""Joint samples of targets that were forecast apart.

Each target keeps its own values at each step. They are only dealt out to the paths again, in the
order of normal paths whose shocks are correlated as the targets' one-step errors were (Iman and
Conover, 1982).
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skts.arrays import groups
from skts.base.director import Director
from skts.clock.keys import TARGET
from skts.history.record import Request
from skts.validation import quietly

FEWEST_COUPLED = 1000
"""Paths, from which to see how a target's steps move together."""
_ORIGINS, _LAGS = 500, 4


def coupled(samples: pd.DataFrame, director: Director, rng: np.random.Generator) -> pd.DataFrame:
    """The result of ``forecast_samples`` for a model whose last key is the target, made joint."""
    record, ids = director.record, samples.index.droplevel(-1).unique()
    clock, paths = record.history.clock, samples.to_numpy().reshape(len(ids), -1, samples.shape[1])
    series, position = np.unique(record.history.ids.get_indexer(ids), return_inverse=True)
    steps = np.arange(max(clock.end - _ORIGINS, 0), clock.end)
    request = Request(series.repeat(len(steps)), np.tile(steps, len(series)), 1, None, "ignore")
    with quietly():
        fitted = director.run_rolling(record, request, None, finite=False)
    data = record.history.read(0 * clock.ends + steps[0], 0 * clock.ends + clock.end)
    errors = data.y.reshape(-1, len(steps))[series] - fitted.reshape(-1, len(steps))
    errors, result = _scores(errors[position]), np.sort(paths)
    keys = pd.factorize(ids.droplevel(TARGET))[0] if ids.nlevels > 1 else np.zeros(len(ids))
    for own in groups(keys):
        for at, shocks in zip(own, _shocks_like(errors[own], paths.shape[1], paths.shape[2], rng)):
            ranks = (_root(_scores(paths[at])) @ shocks).argsort().argsort()
            result[at] = np.take_along_axis(result[at], ranks, axis=1)
    return pd.DataFrame(result.reshape(samples.shape), samples.index)


def _shocks_like(
    errors: np.ndarray, horizon: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Shocks of shape (target, step, path), from a small VAR of errors of shape (target, step).

    Its lags matter where one target drives another, which their own models did not see.
    """
    padded = np.pad(errors, ((0, 0), (_LAGS, 0)))
    earlier = np.vstack([padded[:, lag : lag - _LAGS] for lag in range(_LAGS)])
    penalty = len(earlier) * np.eye(len(earlier))
    slopes = np.linalg.solve(earlier @ earlier.T + penalty, earlier @ errors.T).T
    # The first steps only bring the process to its usual spread, and are dropped.
    shocks = _root(errors - slopes @ earlier) @ rng.normal(
        size=(3 * _LAGS + horizon, len(errors), size)
    )
    for step in range(_LAGS, len(shocks)):
        shocks[step] += slopes @ np.vstack(shocks[step - _LAGS : step])
    return shocks[-horizon:].swapaxes(0, 1)


def _scores(values: np.ndarray) -> np.ndarray:
    """The normal score of each value's rank in its row; 0 for NaN."""
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    return np.nan_to_num(ndtri(ranks / (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1)))


def _root(scores: np.ndarray) -> np.ndarray:
    """The triangular root of the rows' mean products."""
    return np.linalg.cholesky(scores @ scores.T / scores.shape[1] + 1e-9 * np.eye(len(scores)))
