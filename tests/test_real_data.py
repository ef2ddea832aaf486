"""Public files, loaded with pandas as a user would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skts import CalendarFeaturizer, Differencer, LagFeaturizer, NaiveForecaster
from tests.zoo import lag_model


@pytest.fixture
def model():
    return lag_model(Differencer(), LagFeaturizer(5), Ridge())


def test_exchange_rate_with_holidays(shared_data, model):
    raw = pd.read_csv(shared_data("DEXCAUS.csv"))
    with pytest.raises(ValueError, match=r"'\.' in row 29.*na_values"):
        model.fit(raw[["DATE"]], raw["DEXCAUS"])
    frame = pd.read_csv(shared_data("DEXCAUS.csv"), na_values=".")
    with_nan = model.fit(frame, frame["DEXCAUS"]).forecast(10)
    assert with_nan.index.equals(pd.bdate_range(frame["DATE"].iloc[-1], periods=11)[1:])
    frame = frame.dropna()
    assert_allclose(model.fit(frame, frame["DEXCAUS"]).forecast(10), with_nan)
    by_rows = model.set_params(freq="rows").fit(frame, frame["DEXCAUS"]).forecast(10)
    assert by_rows.index[0] == len(frame)
    assert_allclose(by_rows, with_nan, rtol=0.005)


def test_monthly_files_with_text_dates(shared_data, model):
    rate = pd.read_csv(shared_data("UNRATE.csv"), index_col=0)["UNRATE"]
    assert abs(model.fit(None, rate[:-1]).predict(rate.index[-1:]).item() - rate.iloc[-1]) < 0.3
    frame = pd.read_csv(shared_data("airline-passengers.csv"))
    log = FunctionTransformer(np.log, np.exp)
    seasonal = lag_model(log, Differencer([1, 12]), LagFeaturizer(12), Ridge(0.01))
    forecast = seasonal.fit(frame[:-12], frame["Passengers"][:-12]).forecast(12)
    assert forecast.index[0] == pd.Timestamp("1960-01-01")
    assert_allclose(forecast, frame["Passengers"][-12:], rtol=0.12)


def test_unsorted_hourly_load_with_day_first_dates(shared_data):
    frame = pd.read_csv(shared_data("PJM_Load_hourly.csv"))
    with pytest.raises(ValueError, match=r"pd\.to_datetime"):
        NaiveForecaster().fit(frame, frame["PJM_Load_MW"])
    frame["Datetime"] = pd.to_datetime(frame["Datetime"], format="%d/%m/%y %H:%M")
    load = frame.set_index("Datetime")["PJM_Load_MW"]
    forecast = NaiveForecaster("seasonal").fit(frame, frame["PJM_Load_MW"]).forecast(24)
    assert forecast.tolist() == load.sort_index()[-24:].tolist()
    calendar = make_pipeline(CalendarFeaturizer(["hour", "weekday"]), OneHotEncoder())
    model = lag_model(LagFeaturizer([1, 2, 3, 24, 168]), Ridge(), covariates=calendar)
    assert_allclose(
        model.fit(None, load).forecast(3), model.fit(None, load.sort_index()).forecast(3)
    )


def test_air_quality_with_covariates(shared_data, model):
    path = shared_data("AirQualityUCI.csv")
    with pytest.raises(ValueError, match="'2,6'.*decimal=','"):
        model.fit(None, pd.read_csv(path, sep=";")["CO(GT)"])
    frame = pd.read_csv(path, sep=";", decimal=",", na_values=-200)
    times = frame.pop("Date") + " " + frame.pop("Time")
    frame.index = pd.to_datetime(times, format="%d/%m/%Y %H.%M.%S")
    assert frame.index.hasnans  # The file ends in empty rows, which count for nothing.
    with pytest.raises(ValueError, match="'C6H6.GT.' holds text, first '5,NaN'"):
        model.fit(frame, frame["CO(GT)"])
    frame = frame.drop(columns="C6H6(GT)")
    with pytest.raises(ValueError, match="'Unnamed: 15' of X has no values"):
        model.fit(frame, frame["CO(GT)"])
    frame = frame[frame.index.notna()]
    X, y = frame[["PT08.S1(CO)", "PT08.S2(NMHC)", "T"]], frame["CO(GT)"]
    model = lag_model(LagFeaturizer(24), Ridge())
    assert X.isna().any(axis=None)  # Rows that lack a covariate are not trained on.
    model.fit(X[:-48], y[:-48])
    assert model.score(X[-48:], y[-48:]) > 0.5


def test_an_event_log_is_not_a_series(shared_data):
    crashes = pd.read_csv(shared_data("airplane-crashes.csv"), parse_dates=["Date"])
    with pytest.raises(ValueError, match="is repeated.*groupby"):
        NaiveForecaster().fit(crashes["Date"], crashes["Fatalities"])
