"""``missing_rows="zero"`` equals a table with the zeros written out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skts import LagFeaturizer, NaiveForecaster, PerSeriesForecaster, backtest, compare
from skts.evaluation import forecast_scorer, rolling_scorer
from tests.zoo import lag_model

DAYS, RNG = pd.date_range("2024-01-01", periods=70), np.random.default_rng(0)
RATES = {"busy": (0, 9), "slow": (4, 0.7), "rare": (11, 0.1), "dropped": (2, 2)}
FULL = pd.concat(
    pd.DataFrame(
        {"id": name, "day": DAYS[start:], "size": size, "y": RNG.poisson(rate, 70 - start)}
    )
    for size, (name, (start, rate)) in enumerate(RATES.items())
).reset_index(drop=True)
FULL.loc[FULL.groupby("id").head(1).index, "y"] = 1
FULL.loc[(FULL.id == "dropped") & (FULL.day > DAYS[40]), "y"] = 0
SALES = FULL[FULL.y > 0]


@pytest.fixture(params=["global", "each"])
def models(request):
    written = {
        "global": lag_model(LagFeaturizer(3), Ridge(), series_id="id"),
        "each": PerSeriesForecaster(NaiveForecaster("seasonal"), "id"),
    }[request.param]
    return clone(written).set_params(missing_rows="zero", freq="D"), written


def days(frame, start, stop):
    part = frame[frame.day.isin(DAYS[start:stop])]
    return part, part.y


def fitted(models):
    return models[0].fit(*days(SALES, 0, 55)), models[1].fit(*days(FULL, 0, 55))


def test_fit_update_and_history(models):
    sparse, written = fitted(models)
    assert_series_equal(sparse.forecast(3), written.forecast(3))
    assert_allclose(sparse.predict(FULL), written.predict(FULL))
    for start, stop in (55, 56), (56, 63), (60, 66):
        sparse.update(*days(SALES, start, stop))
        assert_series_equal(
            sparse.forecast(3), written.update(*days(FULL, start, stop)).forecast(3)
        )
    pasts = (frame.set_index(["id", "day"]).y for frame in (SALES, FULL))
    assert_series_equal(*(m.forecast(2, history=y) for m, y in zip(models, pasts)))


def test_sales_may_be_reported_series_by_series(models):
    sparse, written = fitted(models)
    for _, own in days(SALES, 55, 70)[0].groupby("id"):
        sparse.update(own, own.y)
    assert_series_equal(sparse.forecast(3), written.update(*days(FULL, 55, 70)).forecast(3))


def test_a_new_id_has_zeros_only_from_its_first_row():
    model = PerSeriesForecaster(NaiveForecaster("mean"), "id", missing_rows="zero")
    new = pd.DataFrame({"id": "new", "day": DAYS[[60, 64]]})
    assert model.fit(SALES, SALES.y).update(new, [4, 6]).forecast(1)["new"].tolist() == [1]


def test_an_unnamed_copy_of_y_is_no_covariate():
    model = lag_model(LagFeaturizer(3), Ridge(), series_id="id", missing_rows="zero")
    expected = model.fit(SALES.drop(columns="y"), SALES.y).forecast(2)
    assert_allclose(model.fit(SALES, SALES.y.to_numpy()).forecast(2), expected)


def test_history_forecasts_only_its_own_series(models):
    history = SALES[SALES.id == "slow"].set_index(["id", "day"]).y
    assert fitted(models)[0].forecast(1, history=history).index.unique("id").tolist() == ["slow"]


def test_a_long_closure_is_taken_once_it_is_written_out(models):
    model, later = fitted(models)[0], pd.date_range(DAYS[55], periods=99)
    rows = pd.DataFrame({"id": "busy", "day": later, "size": 0, "y": [0] * 98 + [7]})
    assert model.update(rows, rows.y).forecast(1).index[0][1] == later[-1] + later.freq


@pytest.mark.parametrize("day", ["2042-02-25", "2024-06-25"])
def test_a_mistyped_time_does_not_turn_everything_to_zero(models, day):
    model, typo = fitted(models)[0], SALES[:1].assign(day=pd.Timestamp(day))
    before, both = model.forecast(2), pd.concat([SALES, typo])
    for call, frame in (model.update, typo), (model.fit, both):
        with pytest.raises(ValueError, match=f"{day}.*mistyped"):
            call(frame, frame.y)
    assert_series_equal(model.forecast(2), before)


def test_models_on_one_leaderboard_read_missing_rows_alike(models):
    board = compare(dict(zip(["zero", "unknown"], models)), SALES, SALES.y, horizon=2)
    assert board.loc["zero", "status"] == "ok" and "missing_rows" in board.loc["unknown", "error"]


def test_a_nan_stays_unknown():
    y = pd.Series([6, np.nan, 6], DAYS[[0, 1, 3]])
    model = PerSeriesForecaster(NaiveForecaster("mean"), missing_rows="zero", freq="D")
    assert model.fit(None, y).forecast(1).tolist() == [4]
    assert model.set_params(freq=None).fit(None, pd.Series(6, [0, 1, 8])).forecast(1).tolist() == [
        2
    ]


def test_backtests(models):
    plan = {"horizon": 3, "initial": 40, "refit": 20}
    found, expected = (backtest(m, f, f.y, **plan) for m, f in zip(models, (SALES, FULL)))
    assert_frame_equal(found, expected)
    found, expected = (compare({"m": m}, f, f.y, **plan) for m, f in zip(models, (SALES, FULL)))
    assert_series_equal(found["mase"], expected["mase"])
    sparse, written = fitted(models)
    assert_allclose(
        sparse.forecast_origins([0, 9], 2, *days(SALES, 55, 70)),
        written.forecast_origins([0, 9], 2, *days(FULL, 55, 70)),
    )


@pytest.mark.parametrize("scorer", [forecast_scorer("mase"), rolling_scorer(horizon=2)])
def test_scorers_count_the_days_without_sales(models, scorer):
    (sparse, written), some, every = fitted(models), days(SALES, 55, 70), days(FULL, 55, 70)
    assert_allclose(scorer(sparse, *some), scorer(written, *every))
    weights = some[0].id.map({"busy": 1, "slow": 5, "rare": 3})
    usual = every[0].id.map(weights.groupby(some[0].id).mean()).fillna(weights.mean())
    assert_allclose(scorer(sparse, *some, weights), scorer(written, *every, usual))


def test_an_added_row_has_the_weight_of_the_one_before():
    model = lag_model(LagFeaturizer(3), Ridge(), series_id="id")
    expected = model.fit(FULL, FULL.y, sample_weight=1 + FULL["size"] ** 2).forecast(2)
    model.set_params(missing_rows="zero").fit(SALES, SALES.y, sample_weight=1 + SALES["size"] ** 2)
    assert_series_equal(model.forecast(2), expected)


def test_without_it_a_rarely_sold_item_has_holes():
    model = PerSeriesForecaster(NaiveForecaster("mean"), "id").fit(SALES, SALES.y)
    assert_allclose(model.forecast(1), SALES.groupby("id").y.mean())
    with pytest.raises(ValueError, match="missing_rows='zero'"):
        model.set_params(freq="D").fit(*days(SALES[SALES.id == "rare"], 0, 70))
