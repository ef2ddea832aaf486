"""The contract, for models of many series with two keys."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from skts import backtest
from skts.evaluation import PanelTimeSeriesSplit, forecast_scorer
from tests.zoo import KEYS, PANEL_FORECASTERS

N = 60
MONTHS = pd.date_range("2000-01-01", periods=N + 12, freq="MS", name="month")
ENDED, SPANS = ("north", 2), {("north", 1): (0, None), ("north", 2): (3, N - 5)}
SPANS["south", 1] = 9, None


def make_series(number, start, stop):
    t, noise = np.arange(N + 12), np.random.default_rng(number).normal(size=N + 12)
    values = 10**number * (50 + 0.3 * t + 4 * np.sin(2 * np.pi * t / 12) + noise)
    return pd.Series(values, MONTHS, name="sales")[start:stop]


Y = pd.concat({key: make_series(n, *SPANS[key]) for n, key in enumerate(SPANS)}, names=KEYS)


def steps(start, stop=None, y=Y):
    return y[y.index.isin(MONTHS[start:stop], "month")]


def with_holes(y, *rows):
    return y.mask(y.index.isin(MONTHS[list(rows)], "month"))


def rows_of(y):
    return y.index.to_frame(index=False)


def same(a, b, rtol=1e-7):
    assert_allclose(np.asarray(a), np.asarray(b), rtol=rtol)


TRAIN, TEST = steps(0, N), steps(N)


@pytest.fixture(params=PANEL_FORECASTERS)
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return clone(PANEL_FORECASTERS[name])


@cache
def fitted_once(name):
    return clone(PANEL_FORECASTERS[name]).fit(None, TRAIN)


@pytest.fixture
def fitted(name):
    return copy.deepcopy(fitted_once(name))


def test_unfitted(model):
    with pytest.raises(NotFittedError):
        model.forecast(1)


def test_some_series(fitted):
    expected = fitted.forecast(4).drop(ENDED)
    assert_series_equal(fitted.forecast(4, series=[("south", 1), ("north", 1)]), expected)


def test_a_series_with_no_values_is_left_out_until_it_has_some(model, fitted):
    new = pd.concat({("north", 0): make_series(1, 0, N)}, names=KEYS)
    with pytest.warns(UserWarning, match="no observed values"):
        model.fit(None, pd.concat([TRAIN, new * np.nan]))
    assert_series_equal(model.forecast(3), fitted.forecast(3))
    assert_series_equal(model.update(None, new).forecast(3), fitted.update(None, new).forecast(3))


def test_forecast_is_dated_and_equals_predict(fitted):
    forecast = fitted.forecast(4)
    assert forecast.name == "sales" and forecast.index.names == [*KEYS, "month"]
    assert forecast.index.tolist() == [
        (*key, month) for key, (_, stop) in SPANS.items() for month in MONTHS[stop or N :][:4]
    ]
    assert fitted.series_ids_.tolist() == list(SPANS)
    some = forecast.sample(7, random_state=0)
    same(fitted.predict(some.index), some)
    same(fitted.forecast(2), forecast.groupby(KEYS).head(2))


def test_every_way_to_say_which_and_when(fitted, model):
    expected = fitted.predict(TEST.index)
    ways = [
        lambda s: (s.reset_index().astype({"store": "category", "month": str}), s.to_numpy()),
        lambda s: (pl.from_pandas(rows_of(s)), pl.Series(s.to_numpy())),
        periods,
    ]
    for way in ways:
        X, y = way(TRAIN.sample(frac=1, random_state=0))
        same(model.fit(X, y).predict(way(TEST)[0]), expected)


def periods(s):
    frame = s.reset_index(KEYS).to_period("M")
    return frame, frame["sales"]


def test_fresh_numbering_is_the_next_steps(model):
    def numbered(y):
        frame = y.reset_index()
        return frame[KEYS].set_axis(MONTHS.get_indexer(frame["month"])), y.to_numpy()

    X, y = numbered(steps(N, N + 2))
    expected = copy.deepcopy(model.fit(*numbered(TRAIN))).update(X, y).forecast(2)
    assert expected.index[0] == ("north", 1, N + 2)
    assert_series_equal(model.update(X.reset_index(drop=True), y).forecast(2), expected)


def test_fitted_values_are_one_step_forecasts(fitted):
    values = pd.Series(fitted.predict(TRAIN.index), TRAIN.index)
    assert np.isfinite(values).all()
    same(steps(50, 51, values), fitted.forecast(1, history=steps(0, 50)))


def test_history_continues_other_series(fitted):
    other = fitted.forecast(4, history=steps(0, N + 5))
    assert_series_equal(other, fitted.update(None, steps(N, N + 5)).forecast(4))


@pytest.mark.parametrize("holes", [(), (N, N + 2, N + 3)])
def test_many_origins_equal_a_loop_of_updates(fitted, holes):
    later = with_holes(TEST, *holes)
    levels = [0.2, 0.7] if hasattr(fitted, "forecast_quantiles") else None
    together = fitted.forecast_origins(np.arange(5), 3, None, later, quantiles=levels)
    assert np.isnan(together[1]).all()
    for origin in range(5):
        alone = fitted.forecast(3).to_frame()
        alone = alone.join(fitted.forecast_quantiles(3, quantiles=levels)) if levels else alone
        same(together[[0, 2], origin].reshape(6, -1), alone.drop(ENDED))
        fitted.update(None, steps(N + origin, N + origin + 1, later))


def test_a_backtest_is_a_fit_and_updates(fitted, model):
    result = backtest(model, None, steps(0, N + 4), horizon=2, initial=N, stride=2)
    assert result.columns.tolist() == [*KEYS, "cutoff", "time", "step", "y", "forecast"]
    first = fitted.forecast(2).drop(ENDED)
    second = fitted.update(None, steps(N, N + 2)).forecast(2).drop(ENDED)
    expected = pd.concat([first, second]).sort_index()
    same(result["forecast"], expected)
    same(result["y"], Y[expected.index])


def test_later_values_change_no_earlier_output(fitted):
    changed = TEST.where(TEST.index.isin(MONTHS[: N + 4], "month"), 1.5 * TEST)
    same(*(fitted.forecast_origins(range(-3, 5), 3, None, y) for y in (TEST, changed)))
    values = fitted.predict(steps(0, 50).index)
    same(fitted.update(None, 1.5 * steps(49, N)).predict(steps(0, 50).index), values)


def test_update_overwrites_overlap_and_may_come_series_by_series(fitted):
    expected = copy.deepcopy(fitted).update(None, TEST).forecast(3)
    assert fitted.update(None, 1.2 * steps(N - 8, N + 2)) is fitted
    for _, own in steps(N - 8).groupby(KEYS):
        fitted.update(None, own)
    assert_series_equal(fitted.forecast(3), expected, rtol=1e-6)


def test_new_ids(fitted):
    before, stored = fitted.forecast(3), pickle.dumps(fitted)
    new = pd.concat({("east", 7): make_series(1, 20, N)}, names=KEYS)
    continued = fitted.forecast(3, history=new)
    assert continued.index.tolist() == [("east", 7, month) for month in MONTHS[N : N + 3]]
    same(continued, make_series(1, N, N + 3), 0.2)
    assert fitted.series_ids_.tolist() == list(SPANS)
    with pytest.raises(ValueError, match=r"\('east', 7\).*unknown"):
        fitted.predict(continued.index)

    fitted.update(None, new)
    assert fitted.series_ids_.tolist() == [("east", 7), *SPANS]
    assert_series_equal(fitted.forecast(3), pd.concat([continued, before]))
    same(fitted.forecast_origins([0], 3)[0, 0], continued)

    # A new id may also arrive together with the next values of the others.
    together = pickle.loads(stored).update(None, pd.concat([steps(N, N + 2), new]))
    assert_series_equal(together.forecast(3), fitted.update(None, steps(N, N + 2)).forecast(3))
    if hasattr(fitted, "forecast_interval"):
        assert_frame_equal(together.forecast_interval(2), fitted.forecast_interval(2))


def test_a_new_id_may_begin_with_no_values(fitted):
    new = pd.concat({("east", 7): make_series(1, 20, N)}, names=KEYS)
    before, expected = fitted.forecast(2), fitted.forecast(2, history=new[2:])
    with pytest.warns(UserWarning, match="'east'.*no observed"):
        assert_series_equal(fitted.update(None, new[:2] * np.nan).forecast(2), before)
    assert_series_equal(fitted.update(None, new[2:]).forecast(2)[:2], expected)


def test_failures_leave_the_model_as_it_was(fitted):
    before = fitted.forecast(3)
    both = pd.concat([TEST, TEST.rename(index={"north": "east", "south": "west"})])
    late = both.rename(index=lambda month: month + pd.Timedelta(days=1), level="month")
    wiped = pd.concat([both[len(TEST) :], TRAIN * np.nan])
    for bad in (late, both * np.inf, wiped, pd.concat([both, both[:1]])):
        with pytest.raises(ValueError):
            fitted.update(None, bad)
    with pytest.raises(ValueError, match="'north'.*no observed"):
        fitted.fit(None, Y * np.nan)
    assert_series_equal(fitted.update(None, both[:0]).forecast(3), before)
    assert fitted.series_ids_.tolist() == list(SPANS)


def test_holes_are_missing_values_and_inputs_are_neither_changed_nor_kept(model):
    holed = with_holes(TRAIN, 30, 31, N - 3)
    X, values = rows_of(holed), holed.to_numpy().copy()
    expected = clone(model).fit(None, holed.dropna()).forecast(4)
    model.fit(X, values)
    assert_frame_equal(X, rows_of(holed))
    same(values, holed, 0)
    values[:] = 1
    same(model.forecast(4), expected, 1e-6)
    assert np.isfinite(model.score(TEST.index, with_holes(TEST, N + 2)))


def test_missing_tail_moves_the_origin(fitted):
    expected = fitted.forecast(4).drop(ENDED).groupby(KEYS).tail(1)
    forecast = fitted.update(None, steps(N, N + 3) * np.nan).forecast(1).drop(ENDED)
    assert_series_equal(forecast, expected, rtol=0.05)


def test_the_answer_is_never_a_covariate(model):
    def score(X):
        train = X.index.isin(MONTHS[:N], "month")
        folds = [(np.flatnonzero(train), np.flatnonzero(~train))]
        return cross_val_score(model, X, Y, cv=folds, scoring=forecast_scorer("mase"))

    same(score(Y.to_frame("other name")), score(Y.to_frame()[[]]))


def test_constant_series(model):
    levels = TRAIN.groupby(KEYS).transform("first").round()
    same(model.fit(None, levels).forecast(2), np.repeat(levels.unique(), 2))


def test_units(fitted, model):
    same(model.fit(None, TRAIN * 1e-6).forecast(4), fitted.forecast(4) * 1e-6, 1e-3)


def test_pickle(fitted):
    restored = pickle.loads(pickle.dumps(fitted))
    same(restored.update(None, TEST).forecast(3), fitted.update(None, TEST).forecast(3), 0)


def test_too_short(model):
    short = pd.concat([TRAIN, pd.concat({("east", 7): make_series(0, N - 1, N)}, names=KEYS)])
    try:
        forecast = model.fit(None, short).forecast(2)
    except ValueError as error:
        assert "at least" in str(error) and "'east'" in str(error)
    else:
        assert forecast["east"].between(40, 100).all()


def test_clock_errors(fitted, model):
    frame = Y.reset_index()
    with pytest.raises(ValueError, match=r"2000-03-01.* is repeated in series \('north', 1\)"):
        model.fit(None, pd.concat([Y, Y[2:3]]))
    with pytest.raises(ValueError, match="series_id"):
        model.fit(frame.drop(columns="item"), frame["sales"])
    with pytest.raises(ValueError, match="before the data.*PanelTimeSeriesSplit"):
        fitted.predict(rows_of(TEST[-1:]).assign(month=MONTHS[0]))
    with pytest.raises(ValueError, match="horizon"):
        fitted.forecast(0)


def test_a_split_by_time_works_in_stock_tools(model):
    frame = steps(0, N + 4).reset_index()
    folds = PanelTimeSeriesSplit(2, series_id=KEYS, test_size=2)
    scores = cross_val_score(model, frame, frame["sales"], cv=folds, error_score="raise")
    assert (scores > 0.9).all()


def test_components_sum_to_the_forecast(fitted):
    assert_series_equal(
        fitted.forecast_components(3).sum(axis=1), fitted.forecast(3), check_names=False
    )
    some = steps(N - 8, N + 2).sample(frac=1, random_state=0)
    components = fitted.predict_components(rows_of(some))
    assert components.index.equals(some.index)
    same(components.sum(axis=1), fitted.predict(rows_of(some)))
