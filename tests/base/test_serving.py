"""What a nightly job meets: some series only, empty nights and series, and post-dated rows."""

import copy
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import (
    BoostedForecaster,
    ConformalForecaster,
    HierarchicalForecaster,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
    ThetaForecaster,
)
from skts.parsing import are_broken_numbers

DAYS = pd.date_range("2024-01-01", periods=70)


def shops(ids="abcd"):
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product([list(ids), DAYS], names=["id", "day"]).to_frame(index=False)
    frame["offer"] = rng.random(len(frame)) < 0.2
    frame["y"] = rng.poisson(50 * (1 + frame["offer"])).astype(float)
    return frame[frame["day"] < DAYS[60]], frame[frame["day"] >= DAYS[60]]


def ridge(series_id="id", **options):
    pipe = make_pipeline(LagFeaturizer(3), Ridge())
    return PipelineForecaster(pipe, series_id=series_id, **options)


MODELS = [ConformalForecaster(ridge(), pooled=True), PerSeriesForecaster(ThetaForecaster(), "id")]


@pytest.mark.parametrize("model", MODELS)
def test_some_series_get_what_they_would_among_all(model):
    past, future = shops()
    late = shops("A")[0]
    model.fit(past, past["y"]).update(late, late["y"])
    future = pd.concat([future, shops("A")[1]]).drop(columns="y")
    own = future[future["id"].isin(["c", "A"])]
    for method in model.forecast, model.forecast_interval, model.forecast_quantiles:
        expected = method(3, future).loc[["A", "c"]]
        for X in future, own:
            some = method(3, X, series=["c", "A", "c"])
            assert some.index.equals(expected.index)
            np.testing.assert_allclose(some, expected, rtol=0.1 if some.ndim > 1 else 1e-12)
    assert model.forecast_samples(3, own, 5, series="c").index.equals(expected.index[3:])


def test_some_series_of_a_hierarchy_are_reconciled_with_all():
    past = shops()[0].drop(columns="offer").assign(region="north")
    model = HierarchicalForecaster(NaiveForecaster("mean"), [[]], series_id=["region", "id"])
    wanted = [("all", "all"), ("north", "b")]
    expected = model.fit(past, past["y"]).forecast(2)
    expected = expected[expected.index.droplevel("day").isin(wanted)]
    pd.testing.assert_series_equal(model.forecast(2, series=wanted), expected)
    pd.testing.assert_series_equal(model.forecast(2, series=wanted[1]), expected[2:])
    with pytest.raises(ValueError, match="list of ids, such as"):
        model.forecast(2, series=["b"])


def test_wrong_series_are_named():
    past, future = shops()
    model = ridge().fit(past, past["y"])
    only_b = future[future["id"] == "b"]
    for series, message in [(["z"], "series 'z'"), ([], "list of ids"), (["a"], "in series 'a'")]:
        with pytest.raises(ValueError, match=message):
            model.forecast(2, only_b, series=series)
    with pytest.raises(ValueError, match="pass series="):
        model.forecast(2, only_b)
    with pytest.raises(ValueError, match="one series"):
        NaiveForecaster().fit(None, [1, 2]).forecast(1, series=["a"])


@pytest.mark.parametrize("model", MODELS)
def test_an_empty_night_or_series_changes_no_other(model):
    past, future = shops()
    expected = copy.deepcopy(model).fit(past, past["y"]).forecast(2, future)
    blank = shops(["bb"])[0].assign(y=np.nan)
    both = pd.concat([past, blank])
    with pytest.warns(UserWarning, match=r"\['bb'\].* have no observed values"):
        model.fit(both, both["y"])
    with pytest.warns(UserWarning, match=r"\['new'\].* have no observed values"):
        model.update(blank.assign(id="new"), blank["y"])
    model.update(past[:0], past["y"][:0])
    pd.testing.assert_series_equal(model.forecast(2, future), expected)

    opened = shops(["bb"])
    model.update(opened[0], opened[0]["y"])
    assert model.forecast(2, opened[1], series=["bb"]).between(30, 130).all()
    with pytest.warns(UserWarning, match="no observed values"):
        model.update(blank, blank["y"])
    pd.testing.assert_series_equal(model.forecast(2, future), expected)


@pytest.mark.parametrize("form", ["${:.2f}", "{:.2f} EUR", "{:.1f}%", "EUR {:.2f}", "{:.0f}kg"])
def test_numbers_with_units_are_not_categories(form):
    past = shops("a")[0]
    X = past[["day"]].assign(price=[form.format(x) for x in np.linspace(2, 90, 60)])
    with pytest.raises(ValueError, match="'price' holds text.*units and symbols"):
        BoostedForecaster().fit(X, past["y"])


@pytest.mark.parametrize(
    "levels", ["4G 5G", "1st 2nd 3rd", "v1.2 v1.3", "Q1 Q2", "0 a b c", "0.5l 330ml", "10-20 20-30"]
)
def test_labels_with_digits_are_categories(levels):
    assert not are_broken_numbers(pd.Index(levels.split()))


def sales(n_items):
    index = pd.MultiIndex.from_product([range(n_items), DAYS], names=["id", "day"])
    frame = index.to_frame(index=False).assign(y=np.random.default_rng(0).poisson(9, len(index)))
    return frame[frame["y"] > 0]


def zero_filling(past):
    model = PerSeriesForecaster(NaiveForecaster(), "id", missing_rows="zero")
    return model.fit(past, past["y"])


@pytest.mark.parametrize(("n_items", "ahead", "item"), [(30, 1, 0), (30, 3, 99), (3, 9, 0)])
def test_a_post_dated_row_moves_no_other_series(n_items, ahead, item):
    table = sales(n_items)
    past, night = table[table["day"] < DAYS[50]], table[table["day"] == DAYS[50]]
    night = pd.concat([night, pd.DataFrame({"id": [item], "day": DAYS[50 + ahead], "y": 1})])
    expected = zero_filling(table[table["day"] <= DAYS[50]]).forecast(2)
    named = f"{DAYS[50 + ahead]} in series {item}"
    with pytest.warns(UserWarning, match=named):
        updated = zero_filling(past).update(night, night["y"])
    with pytest.warns(UserWarning, match=named):
        fitted = zero_filling(pd.concat([past, night]))
    for model in updated, fitted:
        pd.testing.assert_series_equal(model.forecast(2), expected)
    with pytest.warns(UserWarning, match=named) if ahead > 1 else nullcontext():
        updated.update(night[-1:], night["y"][-1:])
    assert updated.forecast(1)[item].index[0] == DAYS[51 + ahead]


@pytest.mark.parametrize(("n_items", "ahead"), [(30, 2), (3, 9)])
def test_a_post_dated_row_does_not_move_its_own_series(n_items, ahead):
    def fitted(rows):
        return PerSeriesForecaster(NaiveForecaster(), "id").fit(rows, rows["y"])

    table = sales(n_items)
    past, night = table[table["day"] < DAYS[50]], table[table["day"] == DAYS[50]]
    expected = fitted(pd.concat([past, night])).forecast(2)
    night = pd.concat([night, pd.DataFrame({"id": [0], "day": DAYS[50 + ahead], "y": 1})])
    with pytest.warns(UserWarning, match=f"{DAYS[50 + ahead]} in series 0") as caught:
        models = fitted(past).update(night, night["y"]), fitted(pd.concat([past, night]))
    assert len(caught) == 2
    for model in models:
        pd.testing.assert_series_equal(model.forecast(2), expected)
    with pytest.warns(UserWarning, match="Is its time right"):
        models[0].update(night[-1:], night["y"][-1:])


@pytest.mark.filterwarnings("error")
def test_a_series_may_run_ahead_of_the_others():
    table = sales(30)
    table = table[(table["day"] <= DAYS[50]) | ((table["id"] == 0) & (table["day"] == DAYS[51]))]
    table = table[(table["day"] != DAYS[49]) | (table["id"] != 1)]
    past, night = table[table["day"] < DAYS[49]], table[table["day"] >= DAYS[49]]
    model = PerSeriesForecaster(NaiveForecaster(), "id").fit(past, past["y"])
    assert model.update(night, night["y"]).forecast(1)[0].index[0] == DAYS[52]
    assert model.fit(table, table["y"]).forecast(1)[0].index[0] == DAYS[52]


@pytest.mark.filterwarnings("error")
def test_quiet_sundays_and_closures_are_not_post_dated():
    table = sales(30)
    table = table[((table["day"].dt.day_of_week < 6) | (table["id"] == 0))]
    table = table[~table["day"].isin(DAYS[57:61])]
    model = zero_filling(table[table["day"] <= DAYS[48]])
    for days in DAYS[49:56], DAYS[56:62], DAYS[62:63]:
        rows = table[table["day"].isin(days)]
        assert model.update(rows, rows["y"]).forecast(1).index[0][1] == days[-1] + DAYS.freq
