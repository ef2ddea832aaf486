import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_percentage_error, mean_pinball_loss

from skts import NaiveForecaster, PerSeriesForecaster, compare
from skts.evaluation import (
    bias,
    forecast_scorer,
    grouped_mape,
    interval_coverage,
    mase,
    rmsse,
    smape,
    winkler_score,
)

POINT_METRICS = [
    smape,
    lambda *data, **weight: mase(*data, y_train=[1, 3, 2], **weight),
    lambda *data, **weight: grouped_mape(*data, group_size=1, **weight),
]
seeds = st.integers(0, 10**6)


def sample(seed, size=12):
    return np.random.default_rng(seed).uniform(1, 9, (3, size))


def test_values_worked_out_by_hand():
    assert smape([1, -1, 0], [3, 1, 0]) == pytest.approx((1 + 2 + 0) / 3)
    assert mase([5], [8], y_train=[1, 9, 3, np.nan, 7], season_length=2) == pytest.approx(1)
    assert interval_coverage([0, 2, 3, np.nan], [[0, 2]] * 4) == pytest.approx(2 / 3)


def test_grouped_mape_forgives_a_late_peak():
    assert grouped_mape([1, 9, 1, 1, 1, 1], [1, 1, 9, 1, 1, 1], group_size=3) == 0


def test_groups_keep_their_place_around_a_hole_and_count_by_their_rows():
    score = grouped_mape([10, np.nan, 10, 10, 10], [5, 99, 5, 15, 20], group_size=2)
    assert score == pytest.approx((0.5 + 2 * 0 + 1) / 4)


@given(seeds, st.sampled_from([1, 2, 3, 12]))
def test_grouped_mape_is_the_mape_of_group_means(seed, size):
    actual, forecast, _ = sample(seed)
    means = (values.reshape(-1, size).mean(axis=1) for values in (actual, forecast))
    expected = mean_absolute_percentage_error(*means)
    assert grouped_mape(actual, forecast, group_size=size) == pytest.approx(expected)


@given(seeds, st.floats(0.1, 0.99))
def test_winkler_is_a_sum_of_pinball_losses(seed, coverage):
    actual, *ends = sample(seed)
    lower, upper = np.sort(ends, axis=0)
    tail = (1 - coverage) / 2
    losses = mean_pinball_loss(actual, lower, alpha=tail)
    losses += mean_pinball_loss(actual, upper, alpha=1 - tail)
    score = winkler_score(actual, np.column_stack([lower, upper]), coverage=coverage)
    assert score == pytest.approx(losses / tail)


@pytest.mark.parametrize("metric", POINT_METRICS)
def test_weights_repeat_rows_and_missing_values_are_skipped(metric):
    actual, forecast, _ = sample(0, 4)
    expected = metric(actual[[0, 0, 1]], forecast[[0, 0, 1]])
    actual[3] = forecast[3] = np.nan
    assert metric(actual, forecast, sample_weight=[2, 1, 0, 5]) == pytest.approx(expected)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_relative_errors_have_no_units(factor):
    actual, forecast, train = sample(1)

    def scores(k):
        data = k * actual, k * forecast
        return smape(*data), grouped_mape(*data, group_size=5), mase(*data, y_train=k * train)

    assert scores(factor) == pytest.approx(scores(1))


@pytest.mark.parametrize("library", [pd, pl])
def test_intervals_come_as_frames(library):
    frame = library.DataFrame({"y": [1.0, 5.0], "upper": [2.0, 2.0], "lower": [0.0, 0.0]})
    assert interval_coverage(frame["y"], frame) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smape([1, 2], [1]), "shape"),
        (lambda: smape([], []), "observed"),
        (lambda: smape([1], [np.nan]), "needs a forecast"),
        (lambda: smape([1, 2], [1, 2], sample_weight=[1]), "sample_weight"),
        (lambda: smape([1, np.nan], [1, 2], sample_weight=[0, 1]), "sample_weight"),
        (lambda: mase([1], [1], y_train=[2, 2]), "never changes"),
        (lambda: grouped_mape([1, -1], [1, 1], group_size=2), "sums to 0"),
        (lambda: grouped_mape([1], [1], group_size=0), "group_size"),
        (lambda: interval_coverage([1], [[2, 0]]), "lower, upper"),
        (lambda: winkler_score([1], [[0, 2]], coverage=90), "coverage"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_rmsse_is_scaled_from_the_first_sale(unit):
    train, actual = np.array([0, np.nan, 0, 3, 0, np.nan, 1, 5]), np.array([2, np.nan, 0])
    found = rmsse(unit * actual, unit * np.array([1, 9, 3]), y_train=unit * train)
    assert found == pytest.approx(((1 + 9) / (9 + 16)) ** 0.5)
    with pytest.raises(ValueError, match="RMSSE is undefined"):
        rmsse([1], [1], y_train=[0, 0, 2, 2])


def test_rmsse_and_bias_by_name_agree_with_the_functions():
    values = np.random.default_rng(0).poisson([[1], [50], [0]], (3, 30)) * (np.arange(30) > 3)
    index = pd.MultiIndex.from_product([list("abc"), range(30)], names=["id", "t"])
    y = pd.Series(values.ravel(), index)
    late = index.get_level_values("t") >= 25
    model = PerSeriesForecaster(NaiveForecaster("mean"), "id").fit(None, y[~late])
    ahead = model.forecast(5)
    expected = {
        "rmsse": np.mean([rmsse(y[late][k], ahead[k], y_train=y[~late][k]) for k in "ab"]),
        "bias": bias(y[late], ahead),
    }
    assert expected["bias"] == pytest.approx((ahead - y[late]).mean()) and expected["bias"] < 0
    board = compare({"mean": model}, None, y, horizon=5, initial=25, metric="bias")
    assert board["bias"].abs().is_monotonic_increasing
    for name, value in expected.items():
        assert board.loc["mean", name] == pytest.approx(value)
        assert forecast_scorer(name)(model, None, y[late]) == pytest.approx(-abs(value))
