"""Many series in long format."""

import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import skts
from skts import (
    ArcsinScaler,
    CalendarFeaturizer,
    ConformalForecaster,
    Differencer,
    LagFeaturizer,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
)
from tests.zoo import lag_model

DAYS = pd.date_range("2020-01-01", periods=100)
SPANS = {"a": (0, 80), "b": (10, 75), "c": (60, 80), "d": (5, 80)}
STEPS = StandardScaler(), Differencer(), ArcsinScaler(), LagFeaturizer(3, 4)
MODELS = {
    "global": lag_model(*STEPS, Ridge(), series_id="id"),
    "direct": lag_model(*STEPS, Ridge(), series_id="id", strategy="direct", max_horizon=9),
    "calendar": lag_model(*STEPS, Ridge(), series_id="id", covariates=CalendarFeaturizer()),
    "each": PerSeriesForecaster(lag_model(*STEPS, Ridge()), "id"),
    "forecaster": lag_model(Differencer(), NaiveForecaster("mean"), series_id="id"),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.fixture
def frame():
    rng, parts = np.random.default_rng(0), []
    for scale, (name, (start, stop)) in enumerate(SPANS.items(), 1):
        values = 10**scale * (9 + rng.normal(size=stop - start).cumsum() / 5)
        parts.append(pd.DataFrame({"id": name, "day": DAYS[start:stop], "y": values}))
    frame = pd.concat(parts, ignore_index=True).drop(index=[30, 100, 141])
    frame.loc[[0, 68, 73], "y"] = np.nan
    return frame


def test_each_series_goes_on_from_its_own_end(model, frame):
    forecast = model.fit(frame, frame.y).forecast(3)
    assert forecast.index.names == ["id", "day"]
    assert forecast.index.tolist() == [
        (k, d) for k, (_, end) in SPANS.items() for d in DAYS[end : end + 3]
    ]
    rows = forecast.sample(frac=0.7, random_state=0)
    assert_allclose(model.predict(rows.index.to_frame(index=False)), rows)
    assert_allclose(model.predict(rows.index), rows)


def test_order_and_form_change_nothing(model, frame):
    expected = clone(model).fit(frame, frame.y).forecast(3)
    shuffled, indexed = frame.sample(frac=1, random_state=0), frame.set_index(["id", "day"]).y
    polars = pl.from_pandas(frame)
    typed = frame.astype({"id": "category", "day": str}).set_index("day")
    for X, y in [(shuffled, shuffled.y), (None, indexed), (polars, polars["y"]), (typed, typed.y)]:
        forecast = model.fit(X, y).forecast(3)
        assert_allclose(forecast, expected)
        assert forecast.index.tolist() == expected.index.tolist()


def test_no_series_reads_another(model, frame):
    model.fit(frame, frame.y)
    own = frame[frame.id != "b"]
    before = model.forecast(3).drop("b"), model.predict(own)
    other = frame[frame.id == "b"]
    model.update(other, other.y * 1.01)
    assert_allclose(model.forecast(3).drop("b"), before[0])
    assert_allclose(model.predict(own), before[1])


def test_many_origins_equal_a_loop_of_updates(model, frame):
    old, new = frame[frame.day < DAYS[78]], frame[frame.day >= DAYS[78]]
    together = model.fit(old, old.y).forecast_origins([0, 1, 2], 2, new, new.y)
    assert np.isnan(together[1]).all()
    for origin in range(3):
        assert_allclose(together[[0, 2, 3], origin].ravel(), model.forecast(2).drop("b"))
        if len(day := new[new.day == DAYS[78 + origin]]):
            model.update(day, day.y)


def test_fitted_values_and_history(model, frame):
    fitted = pd.Series(model.fit(frame, frame.y).predict(frame), frame.index)
    history = frame[frame.day < DAYS[74]].set_index(["id", "day"]).y.drop("b")
    rows = (frame.day == DAYS[74]) & (frame.id != "b")
    assert_allclose(model.forecast(1, history=history), fitted[rows])
    assert fitted[frame.id == "c"].iloc[0] == frame.y[frame.id == "c"].iloc[0]


def test_errors_name_the_series(model, frame):
    model.fit(frame, frame.y)
    before, last = model.forecast(2), frame[-1:]
    with pytest.raises(ValueError, match=r"\['z'\] are unknown"):
        model.predict(last.assign(id="z"))
    with pytest.raises(ValueError, match="'d'.*mistyped"):
        model.update(last.assign(day=pd.Timestamp("2200-01-01")), last.y)
    with pytest.raises(ValueError, match="'a'.*never given"):
        model.predict(pd.DataFrame({"id": ["a"], "day": [DAYS[30]]}))
    with pytest.raises(ValueError, match="repeated in series 'd'"):
        model.fit(pd.concat([frame, last]), [*frame.y, 1])
    with pytest.raises(ValueError, match="'a'.*no observed"):
        model.fit(frame, frame.y * np.nan)
    assert model.forecast(2).equals(before)


def test_text_dates_and_copies_scaled_by_series(frame):
    model = clone(MODELS["global"])
    with pytest.raises(ValueError, match=r"pd\.to_datetime"):
        text = frame.assign(day=frame.day.dt.strftime("%d/%m/%Y"))
        PerSeriesForecaster(NaiveForecaster(), "id").fit(text, text.y)
    scaled = frame.assign(z=frame.y / frame.groupby("id").y.transform("mean"))
    with pytest.raises(ValueError, match="'z' of X is a rescaled copy"):
        model.fit(scaled, scaled.y)


def test_series_on_different_grids_are_refused():
    weeks = pd.date_range("2020-01-05", periods=30, freq="W")
    X = pd.DataFrame({"id": [0] * 30 + [1] * 30, "t": [*weeks, *weeks + pd.Timedelta(days=1)]})
    with pytest.raises(ValueError, match="do not share one grid"):
        clone(MODELS["global"]).fit(X, np.arange(60))


@pytest.mark.parametrize("scaler", [StandardScaler(), QuantileTransformer(n_quantiles=15)])
def test_global_model_against_a_stacked_table(frame, scaler):
    frame = frame[frame.id.isin(["c", "d"])]
    frame = pd.concat([frame, frame[-66:].assign(id="e", y=lambda f: f.y**0.5)], ignore_index=True)
    scalers = {k: clone(scaler).fit(part[["y"]].to_numpy()) for k, part in frame.groupby("id")}
    scaled = {
        k: scalers[k].transform(part[["y"]].to_numpy()).ravel() for k, part in frame.groupby("id")
    }
    windows = np.vstack([np.lib.stride_tricks.sliding_window_view(z, 3) for z in scaled.values()])
    ridge = Ridge().fit(windows[:, :2], windows[:, 2])
    expected = [
        scalers[k].inverse_transform([ridge.predict([z[-2:]])]).item() for k, z in scaled.items()
    ]
    model = lag_model(scaler, LagFeaturizer(2), Ridge(), series_id="id").fit(frame, frame.y)
    assert_allclose(model.forecast(1), expected)


def test_covariates_in_a_panel(frame):
    frame = frame.assign(x=lambda f: np.random.default_rng(1).normal(size=len(f)))
    frame = frame.assign(y=3 * frame.x + np.where(frame.day.dt.day_of_week == 0, 5, 0))
    old, new = frame[frame.day < DAYS[74]], frame[frame.day >= DAYS[74]]
    covariates = CalendarFeaturizer(periods=[7])
    alone = lag_model(LagFeaturizer(), LinearRegression(), covariates=covariates)
    for model in (clone(alone).set_params(series_id="id"), PerSeriesForecaster(alone, "id")):
        with pytest.raises(ValueError, match="Pass X"):
            model.fit(old, old.y).forecast(1)
        first = new[new.day == DAYS[74]]
        assert_allclose(model.forecast(1, first.drop(columns="y")), first.y)
        rest = new[new.day > DAYS[74]]
        assert_allclose(model.update(first, first.y).predict(rest), rest.y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_per_series_equals_separate_models(frame, n_jobs):
    one = NaiveForecaster("seasonal")
    result = PerSeriesForecaster(one, "id", n_jobs).fit(frame, frame.y).forecast_interval(9)
    for name, part in frame.groupby("id"):
        assert_allclose(result.loc[name], one.fit(part[["day"]], part.y).forecast_interval(9))


def test_a_failing_series_goes_to_the_fallback(frame):
    model = PerSeriesForecaster(NaiveForecaster("seasonal", 30), "id")
    with pytest.raises(ValueError, match="Series 'c'.*at least 30.*fallback"):
        model.fit(frame, frame.y)
    with pytest.warns(UserWarning, match="'c'"):
        model.set_params(fallback=NaiveForecaster()).fit(frame, frame.y)
    assert list(model.failures_) == ["c"]
    assert model.forecast(1)["c"].item() == frame.y[frame.id == "c"].iloc[-1]
    assert model.estimators_["a"].season_length_ == 30


def test_a_search_for_each_series():
    X = pd.DataFrame({"id": ["up"] * 28 + ["weekly"] * 28, "day": [*DAYS[:28]] * 2})
    grid = {"estimator__strategy": ["drift", "seasonal"]}
    search = GridSearchCV(
        PipelineForecaster(NaiveForecaster()), grid, cv=TimeSeriesSplit(2, test_size=5)
    )
    model = PerSeriesForecaster(search, "id").fit(X, [*range(28), *[*range(7)] * 4])
    assert model.forecast(2).tolist() == [28, 29, 0, 1]


def test_integer_steps_and_rows_as_steps(frame):
    model = clone(MODELS["global"])
    expected = model.fit(frame, frame.y).forecast(2)
    numbered = frame.set_index((frame.day - DAYS[0]).dt.days.rename(None)).drop(columns="day")
    assert_allclose(model.fit(numbered, numbered.y).forecast(2), expected)
    uneven = frame.assign(day=DAYS[0] + pd.to_timedelta(numbered.index**2, "h"))
    assert_allclose(model.set_params(freq="rows").fit(uneven, uneven.y).forecast(2), expected)


@pytest.mark.filterwarnings("ignore:.*carried forward")
@given(
    holes=st.sets(st.integers(0, 59), max_size=12),
    updates=st.lists(st.tuples(st.integers(30, 55), st.integers(1, 5)), max_size=3),
    options=st.sampled_from(
        [{}, {"past_covariates": ["x"]}, {"strategy": "direct", "max_horizon": 4}]
    ),
)
def test_a_panel_behaves_as_its_series_alone(holes, updates, options):
    rng = np.random.default_rng(0)
    one = pd.DataFrame({"day": DAYS[:70], "x": rng.normal(size=70), "y": rng.normal(size=70)})
    one.loc[sorted(holes), "y"] = np.nan
    # The same values twice double every training row, which least squares does not notice.
    two = pd.concat([one.assign(id="a"), one.assign(id="b")])
    alone = lag_model(
        StandardScaler(), Differencer(), LagFeaturizer(2), LinearRegression(), **options
    )
    panels = [clone(alone).set_params(series_id="id"), PerSeriesForecaster(alone, "id")]
    if "past_covariates" in options:  # They are forecast by a ridge, which does notice.
        two = two[two.id == "b"]
    alone.fit(one[:45], one.y[:45])
    for model in panels:
        model.fit(two[two.index < 45], two.y[two.index < 45])
    end = 45
    for start, size in updates:
        new, end = one[start : start + size].assign(y=lambda f: f.y + 1), max(end, start + size)
        alone.update(new, new.y)
        for model in panels:
            model.update(new.assign(id="b"), new.y)
    rows = pd.concat([one[:45], one[end : end + 4]])
    for model in panels:
        assert_allclose(model.predict(rows.assign(id="b")), alone.predict(rows), atol=1e-8)


def test_mistakes_are_not_taken_for_new_series(frame):
    frame = frame.assign(id=frame.id.map(ord))
    model, last = PerSeriesForecaster(NaiveForecaster(), "id").fit(frame, frame.y), frame[-1:]
    with pytest.raises(ValueError, match="'100' is one that the model knows"):
        model.update(last.astype({"id": str}), last.y)
    with pytest.raises(ValueError, match="mistyped"):
        model.update(last.assign(id=1, day=pd.Timestamp("2202-01-01")), last.y)
    with pytest.raises(ValueError, match="history must be.*set_index"):
        model.forecast(1, history=frame)


def test_a_threaded_fit_leaves_the_warnings_of_the_process_alone(frame):
    model = PerSeriesForecaster(ConformalForecaster(NaiveForecaster()), "id", n_jobs=3)
    before = list(warnings.filters), warnings.showwarning
    with joblib.parallel_config(backend="threading"):
        model.fit(frame, frame.y)
    assert (list(warnings.filters), warnings.showwarning) == before
    with pytest.raises(UserWarning):
        warnings.warn("The suite turns this into an error.", stacklevel=1)


def test_labels_and_settings_follow_the_rules_of_one_series():
    decades = pd.Series(np.arange(12.0), np.arange(1900, 2020, 10))
    panel = pd.concat({"a": decades, "b": decades}, names=["id"])
    model = PerSeriesForecaster(NaiveForecaster(), "id")
    assert model.fit(None, panel).forecast(1).index.tolist() == [("a", 2020), ("b", 2020)]
    with pytest.raises(ValueError, match="needs times"):
        model.set_params(freq="D").fit(None, panel)
    inner = lag_model(Differencer(), PerSeriesForecaster(NaiveForecaster("mean")))
    plain = lag_model(Differencer(), NaiveForecaster("mean"))
    assert_allclose(*(m.fit(None, decades**2).forecast_interval(2) for m in (inner, plain)))


def nights(ids, days, rng):
    index = pd.MultiIndex.from_product([list(ids), days], names=["id", "day"])
    return pd.Series(rng.poisson(50, len(index)), index, float)


@pytest.mark.filterwarnings("ignore:.*fallback")
@pytest.mark.parametrize(
    "model",
    [
        skts.PerSeriesForecaster(skts.NaiveForecaster("mean"), "id"),
        skts.PerSeriesForecaster(
            skts.ARIMARegressor((1, 0, 0)), "id", fallback=skts.NaiveForecaster()
        ),
        skts.HierarchicalForecaster(skts.ThetaForecaster(), [[]], series_id="id"),
    ],
)
def test_an_item_that_grows_night_by_night_is_not_judged_by_its_first_day(model):
    rng, days = np.random.default_rng(0), pd.date_range("2024", periods=90)
    model.fit(None, nights("ab", days[:50], rng))
    first = nights("abn", days[50:51], rng)
    first["n"] = 20.0
    low, high = (
        model.update(None, first).forecast_quantiles(1, quantiles=[0.1, 0.9]).loc["n"].iloc[0]
    )
    assert 0 <= low < 15 and 25 < high < 80
    for day in days[51:]:
        model.update(None, nights("abn", [day], rng))
    found = model.forecast_interval(5).loc["n"]
    assert found["forecast"].between(43, 57).all()
    assert (found["upper"] - found["lower"]).between(15, 60).all()
    assert not getattr(model, "failures_", {})


def test_a_mistyped_parameter_is_no_case_for_the_fallback():
    y = nights("ab", pd.date_range("2024", periods=30), np.random.default_rng(0))
    model = skts.PerSeriesForecaster(
        skts.ETSForecaster(trend="addd"), "id", fallback=skts.NaiveForecaster()
    )
    with pytest.raises(ValueError, match="trend must be one of"):
        model.fit(None, y)


def test_a_stray_row_a_month_ahead_is_left_out_and_a_reopening_is_not():
    rng, days = np.random.default_rng(0), pd.date_range("2024", periods=90)
    model = skts.IntermittentForecaster(series_id="id", missing_rows="zero")
    model.fit(None, nights("abcdefgh", days[:50], rng))
    stray = pd.concat([nights("abcdefg", days[50:51], rng), nights("h", days[80:81], rng)])
    with pytest.warns(UserWarning, match="2024-03-21.*'h'.*left out"):
        assert model.update(None, stray).forecast(1).index[0] == ("a", days[51])
    model.update(None, nights("abcdefgh", days[80:81], rng))
    assert model.forecast(1).index[0] == ("a", days[81])
