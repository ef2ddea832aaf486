"""Each kind of distribution against scipy or a simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skts.distributions import (
    Gathered,
    Mapped,
    Mixture,
    Normal,
    Paths,
    Quantiles,
    floored,
    weighted_mean,
)

LEVELS = np.array([0.05, 0.3, 0.5, 0.9])


def walk(starts, horizon=3, sigma=1.0, freedom=np.inf):
    """A random walk from each of these values."""
    mean = np.repeat(np.array(starts, float)[:, None], horizon, axis=1)

    def simulate(rows, shocks):
        return mean[rows, None] + sigma * shocks.cumsum(axis=1)

    return Normal(mean, sigma * np.sqrt(np.arange(1, horizon + 1)), simulate, freedom)


def known_at(source, levels, correlation=0.5):
    return Quantiles(source.mean, np.array(levels), source.quantiles(np.array(levels)), correlation)


def samples(distribution, size=20_000):
    return distribution.samples(size, np.random.default_rng(0))


WALK = walk([0, 10])
SKIPS = Gathered.Source(np.array([1, 0, 1]), np.array([0, 1, 0]), np.array([2, 0, 1]))
KINDS = {
    "normal": WALK,
    "student": walk([0, 10], freedom=5),
    "paths": Paths(WALK.mean, WALK.simulate),
    "quantiles": known_at(WALK, [0.1, 0.5, 0.8]),
    "rising": Mapped(WALK, lambda rows, values: np.exp(values / 9)),
    "falling": Mapped(WALK, lambda rows, values: np.exp(-values / 9), falls=True),
    "floored": floored(WALK, np.array([0, -np.inf])),
    "mixture": Mixture([2, 1], [WALK, walk([1, 11])]),
    "agreeing": Mixture([1, 1], [WALK, walk([9, 19])], disagreement=0),
    "abstaining": Mixture([1, 1], [walk([np.nan, np.nan]), WALK]),
    "gathered": Gathered([WALK, walk([5], 5, 2)], SKIPS, 3),
}


@pytest.mark.parametrize("kind", KINDS)
def test_samples_have_the_quantiles(kind):
    found = np.quantile(samples(KINDS[kind]), LEVELS, axis=1).swapaxes(0, 1)
    assert_allclose(found, KINDS[kind].quantiles(LEVELS), atol=0.15, rtol=0.02)


@pytest.mark.parametrize("kind", ["student", "quantiles", "mixture"])
def test_single_samples_are_unbiased(kind):
    rng = np.random.default_rng(0)
    draws = np.concatenate([KINDS[kind].samples(1, rng) for _ in range(600)], axis=1)
    assert stats.ks_2samp(draws[0, :, 0], samples(KINDS[kind])[0, :, 0]).pvalue > 0.01


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("normal", stats.norm()),
        ("student", stats.t(5)),
        ("paths", stats.norm()),
        ("quantiles", stats.norm()),
        ("abstaining", stats.norm()),
    ],
)
def test_quantiles_against_scipy(kind, reference):
    expected = WALK.mean[:, None] + np.outer(reference.ppf(LEVELS), np.sqrt([1, 2, 3]))
    assert_allclose(KINDS[kind].quantiles(LEVELS), expected, atol=0.1 * (kind == "paths") + 1e-9)


def test_the_steps_of_a_path_have_the_given_correlation():
    paths = samples(known_at(WALK, [0.1, 0.9], np.array([0.2, 0.8])))
    assert_allclose([np.corrcoef(own.T)[0, 2] for own in paths], [0.2, 0.8], atol=0.03)


def test_variances_of_a_mixture_add():
    mixture = Mixture([3, 1], [walk([0], 1), walk([4], 1, 2)])
    variance = 0.75 * (1 + 1**2) + 0.25 * (4 + 3**2)
    assert_allclose(mixture.quantiles(LEVELS).ravel(), stats.norm(1, variance**0.5).ppf(LEVELS))
    assert_allclose([samples(mixture).mean(), samples(mixture).var()], [1, variance], rtol=0.04)


def test_a_mixture_keeps_its_members_floor_and_huge_values():
    members = [floored(walk([start]), np.zeros(1)) for start in (0, 9)]
    for mixture in Mixture([1, 1], members), Mixture([1, 1], members, 0.2):
        assert mixture.quantiles(LEVELS).min() >= 0 and samples(mixture).min() >= 0
    huge = Mixture([1, 1], [walk([0], sigma=1e200), walk([1e200], sigma=1e200)])
    assert np.isfinite(huge.quantiles(LEVELS)).all()


def test_members_abstain_step_by_step():
    forecasts = np.array([[[1, np.nan, np.nan]], [[5, 5, np.nan]]])
    assert_array_equal(weighted_mean([3, 1], forecasts), [[2, 5, np.nan]])
    assert_array_equal(weighted_mean([1, np.array([0, 1, 1])], forecasts), [[1, 5, np.nan]])


def test_gathered_origins_skip_steps():
    spreads = KINDS["gathered"].quantiles(np.array([stats.norm.cdf(1)]))[:, 0] - [[5], [10], [5]]
    assert_allclose(spreads**2, [[12, 16, 20], [1, 2, 3], [8, 12, 16]])
    joined = Gathered.in_turn([WALK, floored(walk([3]), np.zeros(1))])
    assert joined.mean[:, 0].tolist() == [0, 10, 3]
    assert joined.floor.tolist() == [-np.inf, -np.inf, 0]
