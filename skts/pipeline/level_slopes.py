"""Estimate each series' ``b`` in ``L y = b L x + c x + a + e``, where ``L`` takes differences.

The errors ``e`` follow their last value and that of a season ago, and are whitened by Cochrane and
Orcutt's method. Both ``b`` and ``c`` shrink, as groups, by James and Stein's rule. So useless
covariates have next to no effect, and ``c`` adds no noise to ``b`` unless the data calls for it.
"""

from itertools import pairwise

import numpy as np

from skts.estimator import quick_clone
from skts.history import Panel, steps_of
from skts.preprocessing.invertible import InvertibleFilter


def level_slopes(data: Panel, filters: list[InvertibleFilter]) -> np.ndarray:
    """The slopes, of shape (series, covariate). ``data.X`` is centred, and has no holes."""
    table, used_up = np.column_stack([data.y, data.X]), 0
    for step in map(quick_clone, filters):
        warmup = step.count_warmup()
        table = step.transform_after(np.zeros((warmup, table.shape[1])), table)
        used_up += warmup
    table = np.column_stack([table[:, 0], np.ones(len(data)), table[:, 1:], data.X])
    age, width = steps_of(data) - data.starts.repeat(data.lengths), 2 + data.X.shape[1]
    table[age < used_up] = np.nan
    season = data.layout.season_length()
    lags = np.array([1, season] if 1 < season < data.lengths.max() / 4 else [1])[:, None]
    earlier = np.where(age < lags, 0, np.arange(len(data)) - lags)  # Row 0 is NaN.
    gram, n_rows = _products(table, data)
    for _ in range(2):
        coefficients = _solve(gram)[0].repeat(data.lengths, axis=0)
        errors = table[:, 0] - np.einsum("ij,ij->i", table[:, 1:], coefficients)
        carried = _solve(_products(np.column_stack([errors, *errors[earlier]]), data)[0])[0]
        carried = carried.repeat(data.lengths, axis=0)
        expected = sum(carried[:, [at]] * table[rows] for at, rows in enumerate(earlier))
        gram, n_rows = _products(table - expected, data)
    # Three nested fits: the constant, then with L x, then with x too.
    slopes, errors, ranks = zip(*(_solve(gram[:, :n, :n]) for n in (2, width, table.shape[1])))
    freedom = n_rows - ranks[2] - 2
    noise = errors[2] / np.maximum(freedom, 1)

    def kept(fit: int, penalty: np.ndarray | float) -> np.ndarray:
        """The share of what a fit gains on the one before that is not due to chance."""
        gain, by_chance = errors[fit - 1] - errors[fit], (ranks[fit] - ranks[fit - 1]) * noise
        is_real = (freedom > 0) & (gain > penalty * by_chance) & (ranks[fit] > ranks[fit - 1])
        return np.where(is_real, 1 - penalty * by_chance / np.where(is_real, gain, 1), 0)[:, None]

    # An effect on the change is the rarer kind, so it pays Schwarz's penalty.
    on_change = kept(2, np.log(np.maximum(n_rows, 3)))
    return (1 - on_change) * kept(1, 1.0) * slopes[1][:, 1:] + on_change * slopes[2][
        :, 1 : width - 1
    ]


def _products(table: np.ndarray, data: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each series' sums of products over its complete rows, and the number of those rows."""
    complete = ~np.isnan(table).any(axis=1)
    table = np.where(complete[:, None], table, 0)
    grams = [table[first:stop].T @ table[first:stop] for first, stop in pairwise(data.bounds)]
    return np.array(grams), np.add.reduceat(complete, data.bounds[:-1], dtype=np.intp)


def _solve(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress the first column on the rest: the coefficients, the squared error and the rank."""
    sizes = np.sqrt(gram.diagonal(axis1=1, axis2=2)[:, 1:])
    sizes = np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(gram[:, 1:, 1:] / sizes[:, :, None] / sizes[:, None])
    real = values > 1e-8
    along = np.einsum("sij,si->sj", vectors, gram[:, 1:, 0] / sizes) / np.where(
        real, values, np.inf
    )
    coefficients = np.einsum("sij,sj->si", vectors, along) / sizes
    explained = (coefficients * gram[:, 1:, 0]).sum(axis=1)
    return coefficients, np.maximum(gram[:, 0, 0] - explained, 0), real.sum(axis=1)
