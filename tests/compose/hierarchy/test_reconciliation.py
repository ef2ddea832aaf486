"""The sparse arithmetic, against the textbook's dense formulas."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skts.compose.hierarchy.covariance import ErrorSummary
from skts.compose.hierarchy.reconciliation import METHODS, Reconciler
from skts.compose.hierarchy.structure import Structure, read_levels

KEYS = ["state", "region", "purpose"]
CROSSED = [[], ["state"], ["purpose"], ["state", "region"], ["state", "purpose"]]
seeds = st.integers(0, 10**6)


def structure_of(levels, shape=(2, 3, 2)):
    ids = pd.MultiIndex.from_product(map(range, shape), names=KEYS)
    return Structure.of(read_levels(levels, KEYS), ids)


def dense_sums(ids):
    bottom = [key for key in ids if "all" not in key]
    return np.array([[all(a in ("all", b) for a, b in zip(k, m)) for m in bottom] for k in ids])


def shrunk_covariance(errors):
    size, n_steps = errors.shape
    scores = (errors - errors.mean(axis=1, keepdims=True)) / errors.std(1, ddof=1, keepdims=True)
    variance = square = 0
    for i, j in itertools.permutations(range(size), 2):
        products = scores[i] * scores[j]
        variance += n_steps / (n_steps - 1) ** 3 * ((products - products.mean()) ** 2).sum()
        square += (products.sum() / (n_steps - 1)) ** 2
    share, sample = min(variance / square, 1), np.cov(errors)
    return share * np.diag(np.diag(sample)) + (1 - share) * sample


def reconciled(method, structure, errors, base, floor=-np.inf):
    used = structure.is_bottom | (method != "bottom_up")
    reconciler = Reconciler(method, structure, ErrorSummary.of(errors, method), used)
    return reconciler(base, np.full((len(base), 1), floor))


@given(seeds, st.sampled_from([8, 60]), st.sampled_from([1e-150, 1, 1e200]))
def test_least_squares_equals_the_dense_formula(seed, n_steps, unit):
    rng, structure = np.random.default_rng(seed), structure_of(CROSSED)
    sums = dense_sums(structure.ids).astype(float)
    errors = sums @ rng.normal(size=(12, n_steps)) + rng.normal(size=(len(sums), n_steps))
    base = rng.normal(size=(len(sums), 3))
    covariances = {
        "ols": np.eye(len(sums)),
        "wls": np.diag((errors**2).mean(axis=1)),
        "mint": shrunk_covariance(errors),
    }
    for method, covariance in covariances.items():
        weighted = np.linalg.solve(covariance, sums).T
        expected = sums @ np.linalg.solve(weighted @ sums, weighted @ base)
        found = reconciled(method, structure, unit * errors, unit * base)
        assert_allclose(found / unit, expected, atol=1e-9)


def test_top_down_splits_by_the_proportions_of_the_forecasts():
    structure = structure_of([["state"], [], ["state", "region"]])
    base = pd.Series(np.random.default_rng(0).uniform(1, 9, len(structure.ids)), structure.ids)
    found = reconciled("top_down", structure, np.ones((len(base), 0)), base.to_numpy()[:, None])
    own = base.to_dict()
    for (state, region, purpose), value in zip(structure.ids[:12], found[:, 0]):
        expected = own["all", "all", "all"]
        expected *= own[state, "all", "all"] / sum(own[s, "all", "all"] for s in range(2))
        expected *= own[state, region, "all"] / sum(own[state, r, "all"] for r in range(3))
        expected *= own[state, region, purpose] / sum(own[state, region, p] for p in range(2))
        assert value == pytest.approx(expected)


@given(seeds, st.sampled_from(METHODS))
def test_the_floor_keeps_the_grand_total_and_the_sums(seed, method):
    rng, structure = np.random.default_rng(seed), structure_of(CROSSED)
    sums = dense_sums(structure.ids)
    base = sums @ rng.exponential(size=(12, 5)) ** 3 * rng.uniform(0.5, 1.5, (len(sums), 5))
    base[:3] = 0
    errors = rng.normal(size=(len(sums), 20))
    errors[1], errors[2, 2:], errors[3, :9] = 0, np.nan, np.nan
    free, floored = (reconciled(method, structure, errors, base, x) for x in (-np.inf, 0))
    assert floored.min() >= 0
    assert_allclose(floored, sums @ floored[:12])
    assert_allclose(floored[12], free[12])


def test_memory_is_linear_in_the_series():
    structure = structure_of([[], ["state"], ["region"], ["region", "purpose"]], (4, 30, 100))
    rng, size = np.random.default_rng(0), len(structure.ids)
    errors = rng.normal(size=(size, 30)) + rng.normal(size=30)
    tracemalloc.start()
    found = reconciled("mint", structure, errors, rng.normal(size=(size, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * errors.nbytes
    assert_allclose(found[12_000], found[:12_000].sum(axis=0))
