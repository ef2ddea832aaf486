import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose

from skts import PyramidalExtrapolator
from skts.datasets import load_covid_ukraine
from skts.forecasters.pyramid import extrapolate, extrapolate_surface

COVID = load_covid_ukraine()


def by_the_formulas(values, positions, k):
    """Formulas (1) to (3), with the paper's indices from 1; the last position is the target."""
    n, x = len(values), dict(enumerate(positions, 1))
    f = {(0, i): value for i, value in enumerate(values, 1)}
    for j in range(1, k):
        for i in range(1, n - 2 * j + 1):
            f[j, i] = (f[j - 1, i + 2] - f[j - 1, i]) / (x[i + j + 1] - x[i + j - 1])
    b, c, d = (f[k - 2, n - 2 * (k - 2) - back] for back in (2, 1, 0))
    xb, xc, xd = x[n - k], x[n - k + 1], x[n - k + 2]
    f[k, n - 2 * k + 1] = ((d - c) / (xd - xc) - (c - b) / (xc - xb)) / ((xd - xb) / 2)
    for j in range(k, 0, -1):
        i = n - 2 * j + 1
        f[j - 1, i + 2] = f[j - 1, i] + f[j, i] * (x[n - j + 2] - x[n - j])
    return f[0, n + 1]


def uneven(seed, size):
    rng = np.random.default_rng(seed)
    return rng.normal(size=size), rng.uniform(0.3, 2, size + 1).cumsum()


@given(st.integers(0, 1000), st.integers(4, 15))
def test_uneven_points_follow_the_papers_formulas(seed, size):
    y, x = uneven(seed, size)
    rows = extrapolate(y, x[:-1], x[-1], criterion="xi").candidates
    assert_allclose(rows["forecast"], [by_the_formulas(y, x, k) for k in rows.index])
    for k in rows.index[2 * rows.index + 3 <= size]:
        misses = [by_the_formulas(y[:n], x[: n + 1], k) - y[n] for n in range(size - 3, size)]
        assert rows.loc[k, "miss"] == pytest.approx(np.abs(misses).max())


@given(st.integers(0, 1000), st.integers(7, 30))
def test_the_default_is_exact_on_uneven_cubics(seed, size):
    coefficients, x = uneven(seed, size)
    y = np.polyval(coefficients[:4], x)
    assert extrapolate(y[:-1], x[:-1], x[-1]).forecast == pytest.approx(y[-1], rel=1e-9)


def test_the_default_does_not_follow_a_curve_to_a_far_target():
    x = uneven(0, 12)[1] / 10
    near, far = (extrapolate(np.sin(x), x, x[-1] + ahead) for ahead in (0.1, 50))
    assert near.forecast == pytest.approx(np.sin(x[-1] + 0.1), abs=1e-3)
    assert abs(far.forecast) <= 1.1


@given(st.integers(0, 1000))
def test_distances_equal_those_of_fitted_polynomials(seed):
    y, x = uneven(seed, 4)
    x = x[:4] / np.diff(x[:4]).mean()
    found = extrapolate(y, x).candidates.loc[2]
    slopes = [(y[2] - y[0]) / (x[2] - x[0]), *(np.diff(y) / np.diff(x))[1:]]
    places = [x[1], (x[1] + x[2]) / 2, (x[2] + x[3]) / 2]
    vertex = Polynomial.fit(places, slopes, 2).deriv().roots()[0]
    extrema = Polynomial.fit(x, y, 3).deriv().roots()
    nearest = np.abs(extrema[np.isreal(extrema)] - x[3]).min(initial=np.inf)
    expected = [2 * abs(slopes[0] - slopes[1]), abs(vertex - places[2]), nearest]
    assert_allclose(found[["xi", "beta", "beta-cubic"]], expected)


@pytest.mark.parametrize("criterion", ["auto", "xi", "beta", "beta-cubic"])
def test_even_points_give_the_forecasters_answer(criterion):
    for size in range(4, 27, 2):
        model = PyramidalExtrapolator(criterion).fit(None, COVID[:size])
        result = extrapolate(COVID[:size], criterion=criterion)
        assert (result.forecast, result.row) == (model.forecast(1).iloc[0], model.row_)


def test_the_unit_order_and_kind_of_positions_do_not_matter():
    y, days = uneven(0, 9)[0], np.array([0, 1, 3, 4, 7, 8, 9, 12, 13])
    expected = extrapolate(y, days, 15, criterion="xi").forecast
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    for values, positions, at in [
        (y[::-1], days[::-1], 15),
        (y, days * 1e-9 + 1e-8, 25e-9),
        (y, days + 2**60, 15 + 2**60),
        (y, dates, "2024-01-16"),
        (y, dates.strftime("%Y-%m-%d").tolist(), "2024-01-16"),
        (y, dates.tz_localize("UTC"), "2024-01-16T01:00+01:00"),
        (y, dates.to_period("D"), "2024-01-16"),
        (y, dates - dates[0], "15D"),
        (pd.Series(y, dates).asfreq("D"), None, dates[-1] + pd.Timedelta("2D")),
    ]:
        assert extrapolate(values, positions, at, criterion="xi").forecast == pytest.approx(
            expected
        )


def test_the_target_follows_a_missing_tail():
    assert extrapolate([0, 1, 2, np.nan, 4, np.nan]).forecast == pytest.approx(6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "at least 4 known"),
        (([1, 2, np.nan, 4],), "at least 4 known"),
        (([1, 2, 3, 4], [0, 1, 2]), "4 values but 3 positions"),
        (([1, 2, 3, 4], [0, 1, 1, 2]), "known and distinct"),
        (([1, 2, 3, 4], [0, 1, np.nan, 2]), "known and distinct"),
        (([1, 2, 3, 4], 5), "one number or time for each"),
        (([1, 2, 3, 4], None, 3), "after the last point"),
        (([1, 2, 3, 4], None, "2024-01-01"), "same kind"),
        ((COVID, None, 30), "same kind"),
        (([0, 5e307, 1e308, 1.5e308],), "not finite"),
    ],
)
def test_bad_points(arguments, message):
    with pytest.raises(ValueError, match=message):
        extrapolate(*arguments)


@pytest.mark.parametrize("point", [(9, 4), (-1, 0), (3, 9), (9, 9), (-1, 9)])
def test_a_cubic_surface_is_exact_on_every_side(point):
    def surface(i, j):
        return 0.3 * i**3 - i * j**2 + 2 * j + 1

    result = extrapolate_surface(surface(*np.indices((9, 9))), point)
    assert result.forecast == pytest.approx(surface(*point))
    assert result.forecast == pytest.approx(result.paths.loc[0, "forecast"])


@pytest.mark.parametrize("slope", [0, 0.5])
def test_the_predictable_path_wins(slope):
    i, j = np.indices((12, 30))
    ridges = np.random.default_rng(0).normal(size=50)
    result = extrapolate_surface(ridges[i + j] + slope * i, (12, 14))
    assert result.direction == (1, -1) and len(result.paths) == 3
    assert result.forecast == pytest.approx(ridges[26] + slope * 12)


@pytest.mark.parametrize("criterion", ["xi", "beta", "beta-cubic"])
def test_a_literal_criterion_takes_the_path_of_least_distance(criterion):
    lattice = np.random.default_rng(1).normal(size=(9, 9)) * 10.0 ** (np.arange(9) % 3)
    lines = [lattice[:, 0], [lattice[9 - step, step] for step in range(8, 0, -1)]]
    rivals = [extrapolate(line, criterion=criterion) for line in lines]
    best = min(rivals, key=lambda rival: rival.candidates[criterion].min())
    result = extrapolate_surface(lattice, (9, 0), criterion=criterion)
    assert result.forecast == best.forecast
    assert result.paths.loc[0, "score"] == best.candidates[criterion].min()


def test_a_path_stops_at_an_unknown_node_and_never_reads_the_point():
    row = [50, np.nan, 1, 2, 3, 4, -99, np.nan]
    assert extrapolate_surface([row], (0, 6)).forecast == 5


@pytest.mark.parametrize(
    ("lattice", "point", "message"),
    [
        (np.ones((3, 3)), (3, 1), "4 known values leading"),
        (np.ones((5, 5)), (7, 1), "row must be from -1 to 5"),
        (np.ones((5, 5)), 5, "a row and a column"),
        (np.ones(5), (0, 5), "2-D array"),
    ],
)
def test_bad_surfaces(lattice, point, message):
    with pytest.raises(ValueError, match=message):
        extrapolate_surface(lattice, point)
