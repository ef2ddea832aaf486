import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVR

from skts import (
    ArcsinScaler,
    CalendarFeaturizer,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    NaiveForecaster,
    PipelineForecaster,
)
from skts.datasets import load_co2, load_sunspots
from tests.zoo import lag_model

LOG = FunctionTransformer(np.log, np.exp)


def walk(n, seed=0):
    steps = np.random.default_rng(seed).normal(0.2, 1, n)
    return pd.Series(100 + steps.cumsum(), pd.date_range("2020-01-01", periods=n), name="y")


def table(values, lags):
    return np.lib.stride_tricks.sliding_window_view(values, lags)


@pytest.mark.parametrize(
    "regressor",
    [Ridge(), KernelRidge(kernel="rbf"), SVR(), HistGradientBoostingRegressor(max_iter=5)],
)
def test_recursion_against_a_slow_loop(regressor):
    y = walk(120)
    changes = np.diff(np.log(y))
    mean, std = changes.mean(), changes.std()
    z = list((changes - mean) / std)
    fitted = clone(regressor).fit(table(z[:-1], 3), z[3:])
    for _ in range(7):
        z.append(fitted.predict([z[-3:]])[0])
    expected = y.iloc[-1] * np.exp(np.cumsum(mean + std * np.array(z[-7:])))
    nested = make_pipeline(Differencer(), "passthrough", StandardScaler())
    model = lag_model(LOG, nested, LagFeaturizer(3), regressor).fit(None, y)
    assert_allclose(model.forecast(7), expected, rtol=1e-5)


@given(
    st.sets(st.integers(6, 79), max_size=30), st.sampled_from([Ridge(), NaiveForecaster("mean")])
)
def test_missing_history_is_filled_with_own_forecasts(holes, final):
    y = walk(80)
    lags = [LagFeaturizer(3)] if isinstance(final, Ridge) else []
    model = lag_model(Differencer(2), MovingAverageDetrender(2), *lags, final).fit(None, y)
    holed, filled = y.copy(), y.copy()
    for row in sorted(holes - {6}):
        holed.iloc[row] = np.nan
        filled.iloc[row] = model.forecast(1, history=filled[:row]).iloc[0]
    assert_allclose(model.forecast(3, history=holed), model.forecast(3, history=filled))


def test_differences_that_touch_a_hole_are_not_trained_on():
    y = pd.Series(np.arange(40.0)).mask(lambda s: s.isin([10, 20, 21, 37, 38, 39]))
    model = lag_model(Differencer(), LagFeaturizer(2), Ridge()).fit(None, y)
    assert_allclose(model.forecast(1), 40)


def test_update_and_fitted_values_pass_through_the_steps():
    model = lag_model(Differencer(), LagFeaturizer(2), Ridge()).fit(None, np.arange(10))
    assert_allclose(model.update(None, [10]).forecast(1), 11)
    y = walk(20) * 0 + 100
    assert_allclose(lag_model(LOG, LagFeaturizer(2), Ridge()).fit(None, y).predict(y.index), 100)


def test_unfolded_arcsin_follows_a_rise_and_fall():
    y = 50 * np.sin(np.arange(1, 20) * np.pi / 20)
    model = lag_model(ArcsinScaler(unfold=True), Differencer(), LagFeaturizer(8), Ridge())
    assert_allclose(model.fit(None, y[:14]).forecast(5), y[14:], rtol=1e-6)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([FunctionTransformer(np.log1p), LagFeaturizer(), Ridge()], "inverse_func"),
        (
            [FunctionTransformer(np.cumsum, np.diff, check_inverse=False), NaiveForecaster()],
            "columns",
        ),
        ([FunctionTransformer(lambda x: x - x.mean()), NaiveForecaster()], "not pointwise"),
        ([CalendarFeaturizer(), LagFeaturizer(), Ridge()], "no inverse_transform.*covariates"),
        (
            [Differencer(), clone(LOG).set_params(check_inverse=False), NaiveForecaster()],
            "positive",
        ),
        ([LagFeaturizer(), Differencer(), Ridge()], "cannot come after"),
        ([LagFeaturizer(), NaiveForecaster()], "Remove the LagFeaturizer"),
        ([Differencer(), Ridge()], "after a LagFeaturizer"),
        ([Differencer(12), LagFeaturizer(24), Ridge()], "at least 37"),
        ([Differencer(40), LagFeaturizer(24), Ridge()], "at least 65"),
    ],
)
def test_pipelines_that_cannot_forecast(steps, message):
    with pytest.raises(ValueError, match=message):
        lag_model(*steps).fit(None, walk(30))


def test_leaving_the_domain_of_the_inverse_is_an_error():
    y = np.linspace(30, 1, 30) ** 1.5
    model = lag_model(PowerTransformer("box-cox"), Differencer(), LagFeaturizer(), Ridge())
    with pytest.raises(ValueError, match="not finite at step"):
        model.fit(None, y).forecast(200)


def test_update_that_a_step_cannot_take_changes_nothing():
    model = lag_model(LOG, LagFeaturizer(2), Ridge()).fit(None, walk(30).to_numpy())
    before = model.forecast(2)
    with pytest.raises(ValueError, match="-1"):
        model.update(None, [-1.0])
    assert model.forecast(2).equals(before)


@pytest.fixture
def driven():
    """A series that follows its last value and today's covariate exactly."""
    X = pd.DataFrame({"x": np.random.default_rng(1).normal(size=60)}, walk(60).index)
    y = [0.0]
    for x in X["x"][1:]:
        y.append(0.5 * y[-1] + 2 * x)
    return X, pd.Series(y, X.index, name="y")


def test_covariates(driven):
    X, y = driven
    model = lag_model(LagFeaturizer(), LinearRegression()).fit(X[:50].join(y), y[:50])
    assert model.table_columns_ == ["y_lag_1", "x"]
    assert_allclose(model.forecast(10, X[50:]), y[50:])
    assert_allclose(model.forecast(10, X[50:].to_numpy()), y[50:])
    assert_allclose(model.forecast(5, X, history=y[:30]), y[30:35])
    assert_allclose(model.predict(X.join(y * 0))[1:], y[1:])
    with pytest.warns(UserWarning, match="carried forward"):
        carried = model.predict(X[53:])
    assert_allclose(carried, model.predict(X.drop(X.index[50:53]).reindex(X.index).ffill())[53:])
    with pytest.raises(ValueError, match=r"covariates \['x'\]. Pass X"):
        model.forecast(3)


def test_a_covariate_named_like_the_target_is_reported(driven):
    X, y = driven
    with pytest.warns(UserWarning, match="rename it or y"):
        assert lag_model(LagFeaturizer(), Ridge()).fit(X, y.rename("x")).table_columns_ == [
            "x_lag_1"
        ]


def test_direct_strategy_against_separate_fits(driven):
    X, y = driven
    model = lag_model(LagFeaturizer(2), Ridge(), strategy="direct", max_horizon=4)
    forecast, v, x = model.fit(X[:50], y[:50]).forecast(4, X[50:]), y.to_numpy(), X.to_numpy()
    for k in range(4):
        own = Ridge().fit(np.c_[table(v[: 49 - k], 2), x[2 + k : 50]], v[2 + k : 50])
        assert_allclose(forecast.iloc[k], own.predict([[*v[48:50], *x[50 + k]]]))
    assert len(model.regressors_) == 4
    with pytest.raises(ValueError, match="max_horizon=4"):
        model.forecast(5, X[50:])
    together = Ridge().fit(table(v[:46], 2), table(v[2:50], 4))
    assert_allclose(model.fit(None, y[:50]).forecast(4), together.predict([v[48:50]])[0])
    assert len(model.regressors_) == 1
    single_output = model.set_params(estimator=make_pipeline(LagFeaturizer(2), SVR()))
    assert len(single_output.fit(None, y).regressors_) == 4


def test_past_covariates_are_never_read_ahead(driven):
    X, y = driven[0], (3 * driven[0]["x"].shift(2)).rename("y")
    options = {"past_covariates": ["x"], "strategy": "direct", "max_horizon": 2}
    model = lag_model(LagFeaturizer(2), LinearRegression(), **options).fit(X[:50], y[:50])
    assert_allclose(model.forecast(2), y[50:52])
    assert_allclose(model.predict(X[50:52] + 9), y[50:52])
    assert_allclose(model.forecast_origins([0, 5], 2, X[50:], y[50:]), [y[50:52], y[55:57]])
    model.set_params(strategy="recursive").fit(X[:50], y[:50])
    forecast = model.predict(X[50:] + 9)
    assert_allclose(forecast[:2], y[50:52])
    assert_allclose(forecast[2:], 3 * X["x"][4:50].mean(), atol=0.02)


def test_calendar_covariates_need_no_X():
    days = walk(80).index
    y = pd.Series(10.0 * (days.day_of_week >= 5), days)
    covariates = CalendarFeaturizer(["weekend"])
    model = lag_model(LagFeaturizer(), LinearRegression(), covariates=covariates)
    assert_allclose(model.fit(None, y[:60]).forecast(20), y[60:], atol=1e-9)
    assert_allclose(model.predict(days[65:]), y[65:], atol=1e-9)
    by_name = make_column_transformer((covariates, ["day"]))
    frame = pd.DataFrame({"day": days})
    model.set_params(covariates=by_name).fit(frame[:60], y[:60])
    assert_allclose(model.forecast(20), y[60:], atol=1e-9)
    trading = days.delete([3, 9, 62, 63])
    model.set_params(covariates=covariates, freq="rows").fit(trading[:55], y[trading][:55])
    assert_allclose(model.predict(trading[55:]), y[trading][55:], atol=1e-9)


def test_lagged_covariates_stay_current_after_update(driven):
    X, y = driven[0], driven[0]["x"].shift(3).rename("y")
    model = lag_model(LagFeaturizer(), LinearRegression(), covariates=LagFeaturizer([3]))
    model.fit(X[:40], y[:40]).update(X[40:50], y[40:50])
    assert_allclose(model.forecast(5, X[50:]), y[50:55], atol=1e-9)


@pytest.mark.parametrize("where", ["covariates", "table", "native"])
def test_categorical_covariates(where):
    kinds = np.random.default_rng(0).choice(["sale", "plain", "shut"], 300)
    X = pd.DataFrame({"kind": kinds}, walk(300).index)
    y = X["kind"].map({"sale": 9.0, "plain": 5.0, "shut": 0.0}).rename("y")
    encode = ColumnTransformer(
        [("hot", OneHotEncoder(sparse_output=False), ["kind"])], remainder="passthrough"
    )
    model = {
        "covariates": lag_model(LagFeaturizer(), Ridge(1e-6), covariates=OneHotEncoder()),
        "table": lag_model(LagFeaturizer(), encode, Ridge(1e-6)),
        "native": lag_model(
            LagFeaturizer(), HistGradientBoostingRegressor(learning_rate=0.9, max_iter=9)
        ),
    }[where]
    if where == "native":
        with pytest.raises(ValueError, match=r"astype\('category'\)"):
            model.fit(X, y)
        X = X.astype("category")
    assert_allclose(model.fit(X[:290], y[:290]).forecast(10, X[290:]), y[290:], atol=1e-3)


class NameReader(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.columns_ = list(X.columns)
        return self

    def predict(self, X):
        return X["y_lag_1"].to_numpy()


def test_a_scaler_does_not_strip_the_names():
    model = lag_model(LagFeaturizer(2), StandardScaler(), NameReader()).fit(None, walk(30))
    assert model.regressors_[0].columns_ == ["y_lag_2", "y_lag_1"]
    assert lag_model(LagFeaturizer(4), PCA(2), Ridge()).fit(None, walk(30)).forecast(2).size == 2


class Summing(RegressorMixin, BaseEstimator):
    """A stateful regressor: predicts a decaying sum of all the lags that it has seen."""

    stateful = True

    def fit(self, X, y):
        return self

    def advance_state(self, X, state):
        states = [np.zeros(1) if state is None else state]
        for row in X.to_numpy():
            states.append(0.5 * states[-1] + 0.5 * row)
        return np.array(states)

    def predict_with_state(self, X, states):
        states = 0.5 * states + 0.5 * X.to_numpy()
        return states[:, 0], states


def test_stateful_regressor_keeps_its_state():
    y = walk(40).mask(lambda s: np.isin(np.arange(40), [8, 9, 29, 33]))
    level, levels = 0.0, []
    for value in y:
        level = 0.5 * level + 0.5 * (level if np.isnan(value) else value)
        levels.append(level)
    model = lag_model(LagFeaturizer(1), Summing()).fit(None, y[:30])
    forecasts = model.forecast_origins(range(-25, 10), 2, None, y[30:])
    assert_allclose(forecasts, np.c_[levels, levels][4:39])
    assert_allclose(model.update(None, y[30:]).forecast(1), levels[-1])


def test_intervals_through_a_difference_grow_as_a_square_root():
    y = walk(400)
    model = lag_model(Differencer(), NaiveForecaster("mean")).fit(None, y)
    assert_allclose(
        model.forecast_interval(16),
        NaiveForecaster("drift").fit(None, y).forecast_interval(16),
        rtol=0.005,
    )
    logged = lag_model(LOG, NaiveForecaster()).fit(None, y).forecast_interval(3)
    assert_allclose(logged, np.exp(NaiveForecaster().fit(None, np.log(y)).forecast_interval(3)))
    assert not hasattr(lag_model(LagFeaturizer(), Ridge()), "predict_interval")


@pytest.mark.parametrize("memory", [[], [Differencer()]])
@pytest.mark.parametrize(
    "step", [FunctionTransformer(np.sqrt, np.square), PowerTransformer("box-cox")]
)
def test_intervals_end_at_the_edge_of_a_transform(step, memory):
    final = NaiveForecaster("mean" if memory else "last")
    model = lag_model(step, *memory, final).fit(None, load_sunspots() + 1)
    result = model.forecast_interval(8, coverage=0.99)
    assert_allclose(result.lower[3:], 0, atol=1e-4)
    assert (np.diff(result.upper) > 0).all()


def test_a_monotone_copy_is_found_despite_rounding():
    y = load_co2()
    model = TransformedTargetRegressor(
        lag_model(LagFeaturizer(), Ridge()), func=np.log, inverse_func=np.exp
    )
    with pytest.warns(UserWarning, match="rescaled copy"):
        assert model.fit(y.to_frame(), y).regressor_.table_columns_ == ["y_lag_1"]


def test_sample_weight():
    y, weight = walk(50).to_numpy(), np.linspace(0, 1, 50)
    model = lag_model(LagFeaturizer(2), Ridge()).fit(None, y, sample_weight=weight)
    assert_allclose(
        model.regressors_[0].coef_, Ridge().fit(table(y[:-1], 2), y[2:], weight[2:]).coef_
    )


def test_fitted_steps_can_be_inspected():
    model = lag_model(StandardScaler(), LagFeaturizer(2), Ridge()).fit(None, walk(30))
    assert_allclose(model.estimator_["standardscaler"].mean_, walk(30).mean())
    assert model.estimator_["ridge"].get_params() == Ridge().get_params()
    assert PipelineForecaster(NaiveForecaster()).fit(None, walk(30)).estimator_.sigma_ > 0
