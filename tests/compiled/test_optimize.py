import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from skts.compiled.optimize import MAX_EVALUATIONS, advance, begin


def minimize(function, gradient, start, lower=-np.inf, upper=np.inf, hessian=None):
    start = np.array(start, float)
    search = begin(start, np.full_like(start, lower), np.full_like(start, upper), 1e-13)
    while search.running:
        assert ((lower <= search.trial) & (search.trial <= upper)).all()
        search.gradient[:] = gradient(search.trial)
        supplies = hessian is not None and search.n_evaluations < 3
        if supplies:
            search.curvature[:] = hessian
        search = advance(search, float(function(search.trial)), supplies)
    return search


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 0, 0, 0, 0]])
def test_follows_rosenbrocks_valley(start):
    search = minimize(optimize.rosen, optimize.rosen_der, start)
    np.testing.assert_allclose(search.best, 1, atol=1e-5)
    assert search.n_evaluations < 150


@given(st.integers(0, 10_000), st.integers(1, 8), st.booleans())
def test_bounded_least_squares_equals_scipys(seed, size, with_curvature):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(12, size)), 3 * rng.normal(size=12)
    search = minimize(
        lambda x: ((A @ x - b) ** 2).sum() / 2,
        lambda x: A.T @ (A @ x - b),
        rng.normal(size=size),
        -0.5,
        0.5,
        A.T @ A if with_curvature else None,
    )
    expected = optimize.lsq_linear(A, b, (-0.5, 0.5), method="bvls")
    np.testing.assert_allclose(search.best, expected.x, atol=1e-5)
    assert search.value == pytest.approx(expected.cost)


def test_backs_away_from_where_the_objective_is_undefined():
    search = minimize(
        lambda x: 100 * x[0] - np.log(x[0]) if x[0] > 0 else np.nan, lambda x: 100 - 1 / x, [0.3]
    )
    assert search.best[0] == pytest.approx(0.01, rel=1e-5)


def test_an_undefined_start_ends_at_once():
    search = minimize(lambda x: np.nan, lambda x: x, [1.0])
    assert (search.value, search.n_evaluations, search.best.tolist()) == (np.inf, 1, [1.0])


def test_no_parameters_need_one_evaluation():
    search = minimize(lambda x: 3.0, lambda x: x, [])
    assert (search.value, search.n_evaluations) == (3.0, 1)


def test_gives_up_on_a_minimum_that_is_out_of_reach():
    search = minimize(lambda x: x[0] ** 2, lambda x: 2 * x, [1e6])
    assert search.n_evaluations == MAX_EVALUATIONS
