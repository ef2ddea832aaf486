"""The contract that every forecaster keeps."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import TimeSeriesSplit, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.zoo import FORECASTERS

N = 72


@pytest.fixture(params=FORECASTERS)
def model(request):
    return clone(FORECASTERS[request.param])


@pytest.fixture
def y():
    t, noise = np.arange(N + 12), np.random.default_rng(0).normal(size=N + 12)
    values = 50 + 0.3 * t + 4 * np.sin(2 * np.pi * t / 12) + noise
    return pd.Series(values, pd.date_range("2000-01-01", periods=N + 12, freq="MS"), name="sales")


@pytest.fixture
def fitted(model, y):
    return model.fit(None, y[:N])


def same(a, b, rtol=1e-9):
    assert_allclose(np.asarray(a), np.asarray(b), rtol=rtol)


def with_holes(y, *rows):
    return y.mask(np.isin(np.arange(len(y)), rows))


def test_forecast_is_dated_and_equals_predict(fitted, y):
    forecast = fitted.forecast(6)
    assert forecast.index.equals(y.index[N : N + 6])
    assert forecast.name == "sales"
    same(fitted.predict(forecast.index), forecast)
    same(fitted.forecast(3), forecast[:3])


def test_unfitted(model):
    with pytest.raises(NotFittedError):
        model.forecast(1)


def test_predict_keeps_row_order_and_sees_gaps(fitted, y):
    rows = np.array([5, 1, 2])
    same(fitted.predict(y.index[N + rows]), fitted.forecast(6).iloc[rows])
    mixed = fitted.predict(y.index[[N + 1, 40, 0]])
    same(mixed, [fitted.forecast(2).iloc[1], *fitted.predict(y.index[:N])[[40, 0]]])


def test_every_way_to_say_when(fitted, model, y):
    expected, train, test = fitted.forecast(8)[3:], y[:N], y[N + 3 : N + 8]
    ways = [
        lambda s: (s.index, s.to_numpy()),
        lambda s: (s.to_frame(), s),
        lambda s: (s.rename_axis("when").reset_index(), s.to_numpy()),
        lambda s: (s.index.to_period("M"), s.to_numpy()),
        lambda s: (s.index.strftime("%Y-%m"), s.to_numpy()),
        lambda s: (list(s.index.date), s.tolist()),
        lambda s: (s.index.to_numpy(), s.to_numpy()),
        lambda s: (s.index.tz_localize("Europe/Paris"), s.to_numpy()),
        lambda s: (pl.DataFrame({"t": s.index.to_numpy()}), pl.Series(s.to_numpy())),
        lambda s: (None, s[::-1]) if len(s) == N else (s.index, None),
    ]
    for way in ways:
        same(clone(model).fit(*way(train)).predict(way(test)[0]), expected)


def test_integer_index_is_a_clock(model, y):
    frame = y.reset_index(drop=True).to_frame()
    for target in (frame["sales"], y):
        model.fit(frame[:N], target[:N])
        same(model.predict(frame[N + 3 : N + 8]), model.forecast(8)[3:])


def test_rows_without_a_clock_follow_the_data(model, y):
    X = y.to_numpy()[:, None]
    model.fit(X[:N], X[:N, 0])
    forecast = model.forecast(5)
    assert forecast.index.tolist() == list(range(N, N + 5))
    same(model.predict(X[N : N + 5]), forecast)
    same(model.predict(X[: N + 5].copy()), [*model.predict(X[:N]), *forecast])


def test_clockless_rows_warn_after_a_dated_fit(model, y):
    model.fit(y[:N].to_frame(), y[:N])
    with pytest.warns(UserWarning, match="set_output"):
        same(model.predict(y[N : N + 4].to_numpy()[:, None]), model.forecast(4))


def test_fitted_values_are_one_step_forecasts(fitted, y):
    values = fitted.predict(y.index[:N])
    assert np.isfinite(values).all()
    same(values[[50, 71]], [fitted.forecast(1, history=y[:end]).iloc[0] for end in (50, 71)])


def test_history_continues_another_series(fitted, y):
    other = fitted.forecast(4, history=y[: N + 5])
    pd.testing.assert_series_equal(other, fitted.update(None, y[N : N + 5]).forecast(4))


@pytest.mark.parametrize("holes", [(), (20, N - 2, N - 1, N + 1, N + 4, N + 5)])
def test_many_origins_equal_a_loop_of_updates(model, y, holes):
    y = with_holes(y, *holes)
    model.fit(None, y[:N])
    coverage = 0.8 if hasattr(model, "forecast_interval") else None
    together = model.forecast_origins(np.arange(9), 3, None, y[N:], coverage=coverage)
    for origin in range(9):
        alone = model.forecast_interval(3, coverage=0.8) if coverage else model.forecast(3)
        same(together[origin], alone)
        model.update(None, y[N + origin : N + origin + 1])


def test_later_values_change_no_earlier_output(fitted, y):
    changed = y.copy()
    changed.iloc[N + 4 :] *= 1.5
    before, after = (fitted.forecast_origins(range(-5, 5), 3, None, s[N:]) for s in (y, changed))
    same(before, after)
    values = fitted.predict(y.index[:60])
    fitted.update(None, 1.5 * y[59:N])
    same(fitted.predict(y.index[:60]), values)


def test_update_overwrites_overlap(fitted, y):
    expected = copy.deepcopy(fitted).update(None, y[N:]).forecast(3)
    assert fitted.update(None, 1.2 * y[N - 3 : N + 2]) is fitted
    same(fitted.update(None, y[N - 3 :]).forecast(3), expected, 1e-7)


def test_fresh_numbering_is_the_next_steps(model, y):
    values = y.reset_index(drop=True)
    expected = clone(model).fit(None, values[:N]).update(None, values[N : N + 2]).forecast(2)
    model.fit(None, values[:N]).update(None, values[N : N + 2].reset_index(drop=True))
    pd.testing.assert_series_equal(model.forecast(2), expected)


def test_failures_leave_the_model_as_it_was(fitted, y):
    before = fitted.forecast(3)
    late = y[N:].set_axis(y.index[N:] + pd.Timedelta(days=1))
    for bad in (late, y[N:] * np.inf, y[N:].tz_localize("UTC"), y[:N] * np.nan):
        with pytest.raises(ValueError):
            fitted.update(None, bad)
    with pytest.raises(ValueError, match="no observed"):
        fitted.fit(y.to_frame(), y * np.nan)
    pd.testing.assert_series_equal(fitted.update(None, y[:0]).forecast(3), before)
    assert fitted.n_features_in_ == 0


def test_inputs_are_neither_changed_nor_kept(model, y):
    values = with_holes(y, 30).to_numpy().copy()
    original = values.copy()
    before = model.fit(y.index, values).forecast(3), model.predict(y.index)
    assert_array_equal(values, original)
    values[:] = 1
    same(model.forecast(3), before[0])
    same(model.predict(y.index), before[1])


def test_holes_are_missing_values(model, y):
    holed = with_holes(y[:N], 0, 30, 31, N - 3)
    expected = clone(model).fit(None, holed).forecast(4)
    same(model.fit(None, holed.dropna()).forecast(4), expected, 1e-6)
    assert np.isfinite(model.score(y.index[N : N + 6], with_holes(y[N : N + 6], 2)))


def test_missing_tail_moves_the_origin(model, y):
    expected = clone(model).fit(None, y[:N]).forecast(4)[3:]
    forecast = model.fit(None, with_holes(y[: N + 3], N, N + 1, N + 2)).forecast(1)
    assert forecast.index.equals(expected.index)
    # A direct model fills the tail and steps once, instead of using its model for step 4.
    same(forecast, expected, 0.05 if getattr(model, "max_horizon", None) else 1e-6)


def test_the_answer_is_never_a_covariate(model, y):
    def scores(estimator, X):
        return cross_val_score(estimator, X, y, cv=TimeSeriesSplit(2, test_size=6))

    expected = scores(model, y.index)
    same(scores(model, y.rename("other name").to_frame()), expected)
    scaled = make_pipeline(StandardScaler(), model).set_output(transform="pandas")
    with pytest.raises(ValueError, match="would have no effect"):
        scaled.fit(y.to_frame(), y)
    if model._needs.covariates:
        for copy_of_y in (3 - 2 * y, np.log(y)):
            with pytest.warns(UserWarning, match="rescaled copy"):
                same(scores(model, copy_of_y.to_frame(0)), expected)
            with pytest.raises(ValueError, match=r"'crews'.*drop it.*plain regressor"):
                model.fit(copy_of_y.to_frame("crews"), y)


def test_constant_series(model):
    model.fit(None, np.ones(20))
    same(model.forecast(5), 1, 1e-7)


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_units(fitted, model, y, factor):
    expected = fitted.forecast(6) * factor
    same(clone(model).fit(None, y[:N] * factor).forecast(6), expected, 1e-3)


def test_intervals(fitted, y):
    if not hasattr(fitted, "predict_interval"):
        assert not hasattr(fitted, "forecast_interval")
        return
    wide, narrow = fitted.forecast_interval(6), fitted.forecast_interval(6, coverage=0.5)
    assert wide.columns.tolist() == ["forecast", "lower", "upper"]
    same(wide["forecast"], fitted.forecast(6))
    assert (wide.lower < narrow.lower).all() and (narrow.upper < wide.upper).all()
    assert ((wide.lower < wide.forecast) & (wide.forecast < wide.upper)).all()
    same(fitted.predict_interval(y.index[N + 2 : N + 6]), wide[["lower", "upper"]][2:])
    inside = fitted.predict_interval(y.index[:N])
    assert inside.shape == (N, 2) and (inside[:, 0] < inside[:, 1]).all()
    with pytest.raises(ValueError, match="coverage"):
        fitted.forecast_interval(2, coverage=90)


def test_pickle(fitted, y):
    restored = pickle.loads(pickle.dumps(fitted))
    same(restored.update(None, y[N:]).forecast(3), fitted.update(None, y[N:]).forecast(3), 0)


def test_too_short(model, y):
    try:
        forecast = model.fit(None, y[:2]).forecast(2)
    except ValueError as error:
        assert "at least" in str(error)
    else:
        assert forecast.between(40, 60).all()


def test_clock_errors(model, y):
    frame = y.rename_axis("date").reset_index()
    train, test = train_test_split(frame, random_state=0)
    with pytest.raises(ValueError, match="TimeSeriesSplit"):
        model.fit(train, train["sales"]).predict(test)
    backwards = frame[::-1].reset_index(drop=True).sort_values("date").drop(columns="date")
    with pytest.raises(ValueError, match="reset_index"):
        model.fit(backwards, backwards["sales"])
    with pytest.raises(ValueError, match="2000-03-01.* is repeated"):
        model.fit(None, pd.concat([y, y[2:3]]))
    with pytest.raises(ValueError, match="disagree"):
        model.fit(y.index[1:], y[:-1])
    with pytest.raises(ValueError, match=r"pd\.to_datetime"):
        model.fit(None, y.set_axis(y.index.strftime("%d/%m/%Y")))
    with pytest.raises(ValueError, match=r"'\.' in row 2.*na_values"):
        model.fit(None, pd.Series(["1.5", "2", ".", "x"]))


@pytest.mark.parametrize("horizon", [0, -1, 2.5, "3", True, None, 10**9])
def test_bad_horizon(fitted, horizon):
    with pytest.raises(ValueError, match="horizon"):
        fitted.forecast(horizon)


def test_rows_as_steps(model, y):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N + 6) ** 2, "D")
    expected = clone(model).fit(None, y[:N].to_numpy()).forecast(6)
    model.set_params(freq="rows").fit(days[:N], y[:N].to_numpy())
    pd.testing.assert_series_equal(model.forecast(6), expected)
    same(model.predict(days[N : N + 6]), expected)


@pytest.mark.parametrize(
    "dtype", ["int32", "float32", "Int64", "Float64", "object", "str", "int64[pyarrow]"]
)
def test_dtypes(model, y, dtype):
    whole = (10 * y).round()
    expected = clone(model).fit(None, whole).forecast(3)
    same(model.fit(None, whole.astype(int).astype(dtype)).forecast(3), expected)


def test_components_sum_to_the_forecast_in_its_units(fitted, model, y):
    ahead, rows = fitted.forecast_components(6), y.index[[N + 2, 40, 0, 41, N]]
    assert ahead.index.equals(y.index[N : N + 6]) and ahead.columns[0] == "level"
    same(ahead.sum(axis=1), fitted.forecast(6))
    assert np.allclose(ahead["level"], y[N : N + 6].mean(), rtol=0.3)
    mixed = fitted.predict_components(rows)
    assert mixed.index.equals(rows)
    same(mixed.sum(axis=1), fitted.predict(rows))
    assert_allclose(mixed.loc[rows[[0, 4]], ahead.columns], ahead.iloc[[2, 0]], atol=1e-7)
    fitted.update(None, with_holes(y[N : N + 3], 1, 2))
    same(fitted.forecast_components(2).sum(axis=1), fitted.forecast(2))
