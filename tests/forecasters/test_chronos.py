"""ChronosForecaster against the package's own output."""

import pickle
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skts import ChronosForecaster, EnsembleForecaster, NaiveForecaster, backtest, compare
from skts.datasets import load_co2

TINY = "amazon/chronos-bolt-tiny"
Y = load_co2().iloc[-120:]
LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture(scope="module")
def chronos():
    return pytest.importorskip("chronos")


@pytest.fixture(scope="module")
def package_forecast(chronos):
    import torch

    pipeline = chronos.BaseChronosPipeline.from_pretrained(TINY)
    return lambda y, horizon: pipeline.predict_quantiles(
        torch.tensor(y.to_numpy()), horizon, LEVELS
    )[0][0].numpy()


@pytest.fixture
def model(chronos):
    return ChronosForecaster(TINY)


def test_torch_is_loaded_late_and_its_absence_names_the_extra():
    script = """
import sys
from skts import ChronosForecaster
model = ChronosForecaster()
assert not {"torch", "chronos"} & set(sys.modules)
sys.modules["chronos"] = None
model.fit(None, [1, 2, 3])
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert errors.splitlines()[-1].startswith("ImportError")
    assert 'pip install ".[pretrained]"' in errors


def test_loading_leaves_no_progress_bar_in_a_log(chronos):
    script = f"""
import skts, transformers
skts.ChronosForecaster({TINY!r}).fit(None, [1, 2, 3])
assert transformers.utils.logging.is_progress_bar_enabled()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "%|" not in run.stderr


def test_a_series_with_holes_is_forecast_as_by_the_package(model, package_forecast):
    holed = Y.mask(np.arange(120) % 17 == 5)
    expected = package_forecast(holed, 12)
    model.fit(None, holed.dropna())
    assert_allclose(model.forecast_quantiles(12), expected, rtol=1e-6)
    assert_allclose(model.forecast(12), expected[:, 1], rtol=1e-6)


def test_only_the_context_is_read(model, package_forecast):
    model.set_params(context_length=30).fit(None, Y[:50]).update(None, Y[50:])
    assert_allclose(model.forecast(3), package_forecast(Y[-30:], 3)[:, 1], rtol=1e-6)


def test_each_series_of_a_panel_is_forecast_alone(model, package_forecast):
    series = {"a": Y, "b": Y[70:] * 3, "c": -Y[:90], "late": Y[100:]}
    panel = pd.concat(series, names=["id", "month"])
    model.set_params(series_id="id", batch_size=2).fit(None, panel.drop("late"))
    forecast = model.update(None, panel[["late"]]).forecast(4)
    for name, y in series.items():
        assert_allclose(forecast[name], package_forecast(y, 4)[:, 1], rtol=1e-6)


def test_a_backtest_reads_nothing_after_its_origins(model, package_forecast):
    origins = np.array([0, 7, 14])
    found = model.fit(None, Y[:100]).forecast_origins(origins, 6, None, Y[100:])
    expected = [package_forecast(Y[: 100 + origin], 6)[:, 1] for origin in origins]
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", [TINY, "amazon/chronos-2"])
def test_later_origins_in_a_batch_do_not_move_earlier_ones(chronos, name):
    model, origins = ChronosForecaster(name).fit(None, Y[:100]), np.array([0, 7, 14])
    plain, changed = (model.forecast_origins(origins, 6, None, y) for y in (Y[100:], -Y[100:]))
    assert_allclose(changed[0], plain[0], rtol=1e-6)
    assert_allclose(plain[0], model.forecast(6), rtol=1e-6)
    assert changed[2].max() < plain[2].min()


@pytest.mark.parametrize(("unit", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_values_beyond_single_precision(model, unit, shift):
    expected = clone(model).fit(None, Y).forecast(6)
    found = model.fit(None, Y * unit + shift).forecast(6)
    assert_allclose((found - shift) / unit, expected, rtol=1e-6)


@pytest.mark.parametrize("value", [0.0, 7e-20])
def test_a_constant_series(model, value):
    assert_array_equal(model.fit(None, np.full(20, value)).forecast(3), value)


def test_searches_backtests_and_ensembles(model):
    search = GridSearchCV(
        model,
        {"context_length": [4, 120]},
        cv=TimeSeriesSplit(2, test_size=12),
        scoring="neg_mean_absolute_error",
    ).fit(Y.index, Y)
    assert search.best_params_ == {"context_length": 120}
    assert len(backtest(model, None, Y, horizon=6, quantiles=LEVELS))
    members = {"Chronos": model, "last": NaiveForecaster()}
    assert compare(members, None, Y, horizon=12).index[0] == "Chronos"
    mean = np.mean([member.fit(None, Y).forecast(3) for member in members.values()], axis=0)
    assert_allclose(EnsembleForecaster(list(members.items())).fit(None, Y).forecast(3), mean)


def test_weights_load_once_and_stay_out_of_pickles(model, chronos, monkeypatch):
    stored = pickle.dumps(model.fit(None, Y))
    assert len(stored) < 20_000
    monkeypatch.delattr(chronos.BaseChronosPipeline, "from_pretrained")
    assert_array_equal(pickle.loads(stored).forecast(3), clone(model).fit(None, Y).forecast(3))


def test_a_model_from_a_folder(model, chronos, tmp_path):
    chronos.BaseChronosPipeline.from_pretrained(TINY).model.save_pretrained(tmp_path)
    found = ChronosForecaster(tmp_path).fit(None, Y).forecast(3)
    assert_array_equal(found, model.fit(None, Y).forecast(3))


def test_covariates_reach_chronos_2_as_in_the_package(chronos):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "price": rng.normal(100, 5, 120),
            "event": rng.choice(["none", "fair", "strike"], 120),
            "visits": rng.normal(size=120),
        },
        Y.index,
    )
    y = (Y - X["price"] + 9 * (X["event"] == "fair") + X["visits"]).rename("target")
    X.iloc[[10, 50], 0] = np.nan
    known = X[114:].drop(columns="visits")
    model = ChronosForecaster(past_covariates=["visits"]).fit(X[:114], y[:114])
    past, future = (
        frame.rename_axis("timestamp").reset_index().assign(item_id=0)
        for frame in (X.join(y)[:114], known)
    )
    pipeline = chronos.BaseChronosPipeline.from_pretrained(model.model)
    expected = pipeline.predict_df(past, future, prediction_length=6, quantile_levels=LEVELS)
    assert_allclose(model.forecast_quantiles(6, known), expected[["0.1", "0.5", "0.9"]], rtol=1e-5)


def test_a_model_that_cannot_read_covariates_says_so(model):
    with pytest.warns(UserWarning, match="cannot read covariates"):
        model.fit(pd.DataFrame({"price": np.arange(120) % 5}, Y.index), Y)


def test_a_forecast_after_a_hole_starts_at_the_last_value(model, package_forecast):
    model.set_params(context_length=8).fit(None, Y[:100])
    holed = Y[100:].mask(np.arange(20) < 15)
    expected = package_forecast(Y[92:100], 12)[:, 1]
    found = model.forecast_origins(np.array([0, 10]), 2, None, holed)
    assert_allclose(found, [expected[:2], expected[10:]], rtol=1e-6)
    model.update(None, holed[:9]).update(None, holed[9:10])
    assert_allclose(model.forecast(2), expected[10:], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"), [("model", 2), ("context_length", 0), ("batch_size", 0)]
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        ChronosForecaster(**{name: value}).fit(None, Y)


@pytest.fixture
def serve(monkeypatch):
    """Stand in for the package with a pipeline of a given class, and list its calls' options."""
    calls = []

    def predict(self, inputs, prediction_length, **options):
        calls.append(options)
        return np.zeros((len(inputs), 3, prediction_length))

    def install(kind):
        own = {"predict": predict, "quantiles": LEVELS, "model_context_length": 9}
        base = SimpleNamespace(from_pretrained=lambda *_, **__: type(kind, (), own)())
        monkeypatch.setitem(sys.modules, "chronos", SimpleNamespace(BaseChronosPipeline=base))
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(from_numpy=np.asarray))
        monkeypatch.setattr("skts.forecasters.chronos._without_bars_in_logs", nullcontext)
        return calls

    return install


@pytest.mark.parametrize("kind", ["Chronos3Pipeline", "ChronosPipeline"])
def test_an_unchecked_pipeline_is_refused(serve, kind):
    serve(kind)
    with pytest.raises(ValueError, match=f"needs {kind}.*amazon/chronos-2"):
        ChronosForecaster("unchecked").fit(None, Y)


def test_learning_across_a_batch_is_switched_off(serve):
    calls = serve("Chronos2Pipeline")
    ChronosForecaster("stand-in").fit(None, Y).forecast(2)
    assert calls == [{"cross_learning": False}]
