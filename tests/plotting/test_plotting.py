"""What the plots draw, read back from their artists."""

import sys
from itertools import pairwise

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import cbook
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.stattools import acf

import skts
from skts import (
    HierarchicalForecaster,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
    PyramidalExtrapolator,
    backtest,
    compare,
)
from skts.datasets import load_covid_ukraine
from skts.forecasters.pyramid import extrapolate
from skts.plotting import (
    plot_backtest,
    plot_components,
    plot_diagnostics,
    plot_effects,
    plot_error_by_step,
    plot_forecast,
    plot_leaderboard,
    plot_panel,
    plot_pyramid,
    plot_training,
)

matplotlib.use("agg")
INDEXES = {
    "dated": pd.date_range("2020-01-01", periods=40, freq="MS"),
    "business days": pd.bdate_range("2020-01-01", periods=40),
    "period": pd.period_range("2020-01", periods=40, freq="Q"),
    "zoned": pd.date_range("2024-03-09 12:00", periods=40, freq="h", tz="America/New_York"),
    "integer": pd.Index(np.arange(1900, 2100, 5)),
}
DRIFT = NaiveForecaster("drift")
uses_pandas_plot = pytest.mark.filterwarnings("ignore:The locs attribute")  # Set by pandas 2.


@pytest.fixture(autouse=True)
def leaves_the_settings_alone():
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before


@pytest.fixture
def y():
    values = np.arange(40.0) + np.random.default_rng(0).normal(size=40)
    return pd.Series(values, INDEXES["dated"], name="sales")


def line(ax, label):
    (found,) = [one for one in ax.lines if one.get_label().startswith(label)]
    return found


def values(ax, label):
    return line(ax, label).get_ydata()


def places(ax, label):
    return line(ax, label).get_xydata()[:, 0]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ahead(y, horizon=4):
    return NaiveForecaster("drift").fit(None, y).forecast_interval(horizon)


@pytest.mark.parametrize("kind", INDEXES)
def test_forecast_follows_shuffled_history_with_holes(kind, y):
    y = y.set_axis(INDEXES[kind])
    history = y.iloc[:36].drop(y.index[[10, 11]])
    forecast, shuffled = ahead(history), history.sample(frac=1, random_state=0)
    before = shuffled.copy()
    ax = plot_forecast(forecast, shuffled, y.iloc[36:])
    assert_array_equal(values(ax, "history"), np.insert(history.to_numpy(), 10, np.nan))
    assert_array_equal(values(ax, "forecast"), forecast["forecast"])
    assert_array_equal(places(ax, "forecast"), places(ax, "actual"))
    assert places(ax, "history")[-1] < places(ax, "forecast")[0]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*forecast["lower"], *forecast["upper"]}
    assert ax.get_ylabel() == "sales"
    assert_array_equal(ax.lines[2].get_ydata(), y.iloc[35:37])  # The step between them.
    pd.testing.assert_series_equal(shuffled, before)


@pytest.mark.parametrize("kind", INDEXES)
def test_backtest_and_diagnostics_take_every_index(kind, y):
    y = y.set_axis(INDEXES[kind]).drop(INDEXES[kind][30])
    results = backtest(DRIFT, None, y, horizon=3, initial=28, coverage=0.8)
    ax = plot_backtest(results.sample(frac=1, random_state=0))
    assert_array_equal(values(ax, "actual"), y.reindex(INDEXES[kind]).iloc[28:])
    paths = results["forecast"].to_numpy().reshape(-1, 3)[::3]
    assert_array_equal(values(ax, "forecasts from 4 of 10"), np.insert(paths, 0, np.nan, 1).ravel())
    ax = plot_backtest(results, step=2, ax=Figure().subplots())
    assert_array_equal(values(ax, "forecast"), results.query("step == 2")["forecast"])
    assert_array_equal(places(ax, "forecast"), places(ax, "actual")[1:-1])
    sheet = plot_diagnostics(y.iloc[::-1], axes={"series": Figure().subplots()})
    assert_array_equal(sheet["series"].lines[0].get_ydata(), y.reindex(INDEXES[kind]))


@uses_pandas_plot
def test_zoned_times_are_labelled_in_the_zone_of_the_forecast(y):
    y = y.set_axis(INDEXES["zoned"])
    ax = plot_forecast(ahead(y), y.tz_convert("Asia/Tokyo"))
    assert_allclose(places(ax, "forecast")[0] - places(ax, "history")[-1], 1 / 24)
    assert ax.format_xdata(places(ax, "history")[0]).startswith("2024-03-09 12:00")
    with pytest.raises(ValueError, match="x_compat"):
        plot_forecast(ahead(y), ax=y.plot(ax=Figure().subplots()))


@uses_pandas_plot
def test_forecast_widens_axes_that_pandas_drew(y):
    ax = plot_forecast(ahead(y), ax=y.plot())
    assert places(ax, "forecast")[0] == places(ax, "sales")[-1] + 1
    assert ax.get_xlim()[1] >= places(ax, "forecast")[-1]


@pytest.mark.parametrize("as_given", [lambda y: y, np.asarray, list])
def test_rows_with_no_clock_lie_beside_the_forecast(as_given, y):
    forecast = NaiveForecaster(freq="rows").fit(None, y[:38]).forecast(2)
    ax = plot_forecast(forecast, as_given(y[35:38]), as_given(y[38:]))
    assert places(ax, "history").tolist() == [35, 36, 37]
    assert places(ax, "actual").tolist() == places(ax, "forecast").tolist() == [38, 39]


def test_lone_values_show_and_long_gaps_are_not_bridged(y):
    sparse = pd.concat([y[:5].shift(-500, "MS"), y[:5].shift(-200, "MS")[:1], y[-5:]])
    ax = plot_forecast(ahead(y, 1), sparse, y[:1].shift(45, "MS"))
    assert np.flatnonzero(np.isnan(values(ax, "history"))).tolist() == [5, 7]
    assert np.flatnonzero(line(ax, "history").get_markevery()).tolist() == [6]
    assert line(ax, "forecast").get_marker() == "o"
    assert_allclose(ax.collections[-1].get_segments()[0][:, 1], ahead(y, 1).iloc[0, 1:])
    assert len(ax.lines) == 3


def test_last_counts_back_from_the_forecast(y):
    assert_array_equal(values(plot_forecast(ahead(y[:20]), y, last=5), "history"), y[15:])


def test_a_million_points_keep_their_extremes_and_their_hole():
    y = pd.Series(np.random.default_rng(0).normal(size=1_000_000))
    y[[123_457, 900_001]] = 50, -50
    y = y.drop(range(500_000, 600_000))
    forecast = pd.Series([0.0, 0.0], [1_000_000, 1_000_001])
    assert_array_equal(values(plot_forecast(forecast, y), "history"), y[-100:])
    x, drawn = line(plot_forecast(forecast, y, last="all"), "history").get_data()
    assert len(x) < 5000 and (np.nanmin(drawn), np.nanmax(drawn)) == (-50, 50)
    assert x[np.isnan(drawn)].tolist() == [600_000]


def test_panels(y):
    frame = pd.concat({"a": y, "b": 100 * y}, names=["shop", "day"]).reset_index()
    model = PerSeriesForecaster(DRIFT, series_id="shop")
    forecast = model.fit(frame, frame["sales"]).forecast(3)
    for history in frame, frame.set_index(["day", "shop"])["sales"], 100 * y:
        ax = plot_forecast(forecast, history, series="b")
        assert_array_equal(values(ax, "history"), 100 * y)
        assert_array_equal(values(ax, "forecast"), forecast["b"])
    results = backtest(model, frame, frame["sales"], horizon=2)
    assert_array_equal(values(plot_backtest(results, series="a"), "actual"), y[20:])
    one, pooled = (plot_error_by_step(results, series=s).lines[0].get_ydata() for s in ("a", None))
    assert_allclose(pooled, one * 101 / 2)
    for draw, data in (plot_forecast, forecast), (plot_backtest, results):
        for series in None, "c":
            with pytest.raises(ValueError, match=r"one of the 2 series with series=.*'a', 'b'"):
                draw(data, series=series)


def test_a_fan_pairs_the_quantiles_from_the_outside_in(y):
    levels = [0.9, 0.5, 0.025, 0.1, 0.975, 0.3]
    quantiles = NaiveForecaster().fit(None, y).forecast_quantiles(4, quantiles=levels)
    ax = plot_forecast(quantiles, y)
    assert legend(ax) == ["history", "median", "2.5% to 97.5%", "10% to 90%", "30%"]
    for band, ends in zip(ax.collections, ([0.025, 0.975], [0.1, 0.9]), strict=True):
        assert set(band.get_paths()[0].vertices[:, 1]) == set(quantiles[ends].to_numpy().ravel())
    assert_array_equal(values(ax, "median"), quantiles[0.5])
    assert_array_equal(values(ax, "30%"), quantiles[0.3])
    assert legend(plot_forecast(quantiles[[0.1, 0.9]])) == ["10% to 90%"]
    ax = plot_backtest(backtest(DRIFT, None, y, horizon=3, initial=31, quantiles=[0.1, 0.9]))
    assert len(ax.collections[0].get_paths()) == 3 and legend(ax)[-1] == "10% to 90%"


def test_a_sparse_series_is_drawn_on_the_steps_of_its_panel():
    days = pd.date_range("2024-01-01", periods=30)
    sold = pd.concat({"fast": pd.Series(5.0, days), "slow": pd.Series(1.0, days[3:24:10])})
    forecast = pd.concat({"slow": pd.Series(0.1, days[:14] + pd.Timedelta(days=30))})
    for missing_rows, expected in {
        "unknown": [1, np.nan, 1, np.nan, 1],
        "zero": np.arange(27) % 10 == 0,
    }.items():
        for ax in (
            plot_forecast(forecast, sold, series="slow", missing_rows=missing_rows),
            plot_panel(sold, forecast, missing_rows=missing_rows)[0],
            plot_panel(sold, missing_rows=missing_rows)[1],
        ):
            assert_array_equal(ax.lines[0].get_ydata(), expected)


def test_several_keys_and_totals(y):
    parts = {("a", 1): y, ("a", 2): 10 * y, ("$b^$", 1): 100 * y}
    series = pd.concat(parts, names=["shop", "item", "day"])
    frame, keys = series.reset_index(), ["shop", "item"]
    model = HierarchicalForecaster(DRIFT, [[], ["item"]], series_id=keys)
    forecast, results = (
        model.fit(None, series).forecast(3),
        backtest(model, None, series, horizon=2),
    )
    for chosen, size in {("a", 2): 10, ("all", 1): 101, ("all", "all"): 111}.items():
        for history in frame, series, series.swaplevel(), frame.set_index("item"):
            ax = plot_forecast(forecast, history, series=chosen)
            assert_allclose(values(ax, "history"), size * y)
            assert_array_equal(values(ax, "forecast"), forecast[chosen])
        assert_allclose(values(plot_backtest(results, series=chosen), "actual"), size * y[20:])
        assert plot_error_by_step(results, series=chosen).get_title() == ax.get_title()
        plt.close("all")
    with pytest.raises(ValueError, match=r"one of the 6 series.*\('a', 1\)"):
        plot_forecast(forecast, series="a")
    board = compare({"mint": model}, None, series, horizon=2)
    assert plot_leaderboard(board, metric="mae total").get_xlabel() == "MAE total"

    axes = plot_panel(frame, series_id=keys, series=2)
    assert [ax.get_title() for ax in axes] == [r"\$b^\$, 1", "a, 1"]
    assert_array_equal(axes[1].lines[0].get_ydata(), y)
    axes = plot_panel(frame, forecast, series=[("all", "all")], last=5, axes=[Figure().subplots()])
    assert_allclose(values(axes[0], "history"), 111 * y[-5:])
    assert len(plot_panel(series, forecast)) == 6
    plt.close("all")
    for message, options in {
        "series_id": {},
        "Choose one of": {"series_id": keys, "series": [("a", 3)]},
        "series must be from 1 to 100": {"series_id": keys, "series": 101},
        "3 matplotlib Axes": {"series_id": keys, "axes": []},
    }.items():
        with pytest.raises(ValueError, match=message):
            plot_panel(frame, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize("unit", [1, 1e200])
def test_error_by_step_skips_missing_values(unit, y):
    y.iloc[30] = np.nan
    results = backtest(DRIFT, None, y, horizon=3, gap=1)
    errors, steps = (results["y"] - results["forecast"]).abs(), results["step"]
    expected = {
        "rmse": unit * (errors**2).groupby(steps).mean() ** 0.5,
        "mape": 100 * (errors / results["y"]).groupby(steps).mean(),
    }
    results[["y", "forecast"]] *= unit
    for metric, curve in expected.items():
        ax = plot_error_by_step(results, metric=metric)
        assert_allclose(ax.lines[0].get_xydata(), np.c_[[2, 3, 4], curve])
        assert ax.get_ylim()[0] == 0


def test_leaderboard_shows_leads_wild_scores_and_failures(y):
    models = {"bad": NaiveForecaster("x"), "wild": PyramidalExtrapolator(row=9), "drift": DRIFT}
    board = compare(models, None, y, horizon=3, season_length=1)
    ax = plot_leaderboard(board.iloc[::-1])
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["drift", "naive", "wild", "bad"] and ax.yaxis_inverted()
    assert_allclose([bar.get_width() for bar in ax.patches[:2]], board["mae"][:2])
    assert ax.patches[0].get_facecolor() == to_rgba("C0") != ax.patches[1].get_facecolor()
    assert ax.get_xlim()[1] < 2 * board.loc["naive", "mae"]
    drift, naive, wild, bad = (text.get_text() for text in ax.texts)
    assert drift.endswith("*") and "*" not in naive and wild.endswith("(off scale)")
    assert bad.startswith("failed: ParameterError: strategy must be")
    assert "*" not in plot_leaderboard(board, metric="rmse").texts[0].get_text()
    assert plot_leaderboard(board.loc[["bad"]]).get_xlim() == (0, 1)
    assert plot_leaderboard(board.assign(mape=np.nan), metric="mape").texts[0].get_text() == (
        "undefined"
    )


@pytest.mark.parametrize("season", [7, 12])
def test_diagnostics_agree_with_statsmodels(season, y):
    axes, expected = plot_diagnostics(y, season_length=season), seasonal_decompose(y, period=season)
    assert_allclose(axes["series"].lines[1].get_ydata(), expected.trend)
    assert_allclose(axes["remainder"].lines[0].get_ydata(), expected.resid)
    assert_allclose(axes["season"].lines[0].get_ydata(), expected.seasonal[-2 * season - 1 :])
    stems = [stem[1, 1] for stem in axes["acf"].collections[1].get_segments()]
    assert_allclose(stems, acf(y, nlags=len(stems))[1:])


def test_a_hole_at_a_seasonal_peak_leaves_no_remainder():
    y = np.arange(80.0) + np.resize([0, 0, 30, 0], 80)
    y[42] = np.nan
    axes = plot_diagnostics(y, season_length=4)
    assert np.nanmax(np.abs(axes["remainder"].lines[0].get_ydata())) < 0.05
    assert "season" not in plot_diagnostics(np.ones(20))


def test_training_curves():
    history = {"loss": [900, 4, 2], "val_loss": [8, 5, 6], "mape": [3, 2, 1], "val_mape": [4, 3, 2]}
    assert plot_training(history).get_yscale() == "log"
    network = NaiveForecaster()
    network.history_ = history
    ax = plot_training(make_pipeline(network), metric="mape")
    assert line(ax, "validation").get_xydata().tolist() == [[1, 4], [2, 3], [3, 2]]
    assert places(ax, "least")[0] == 2 and ax.get_yscale() == "linear"
    assert legend(plot_training({"loss": [1, 0]})) == ["training"]


def test_pyramid_marks_the_row_of_the_papers_figure_4():
    y = load_covid_ukraine()
    model = PipelineForecaster(PyramidalExtrapolator())
    search = GridSearchCV(model, {"estimator__row": [8]}, cv=TimeSeriesSplit(2, test_size=2))
    ax = plot_pyramid(search.fit(y.index[:21], y[:21]), last=4)
    bold = [text.get_text() for text in ax.texts if text.get_weight() == "bold"]
    assert bold == ["-41,818", "35,490", "37,303", "15,824", "4,023", "0.165"]
    shaded = [bar.get_center() for bar in ax.patches if bar.get_alpha() == 0.2]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    added = [float(cells[round(x), round(level)].replace(",", "")) for x, level in shaded]
    assert sum(added) + np.dot([-1, 4, -6, 4], [-41_818, 35_490, 37_303, 15_824]) == 4023
    ax = plot_pyramid(extrapolate(y[:22]))
    assert "fallback" in ax.get_title("left")
    assert all(text.get_weight() == "normal" for text in ax.texts)


@settings(max_examples=10)
@given(st.text("_$\\^{a", min_size=1, max_size=6))
def test_names_stay_plain_text(name):
    forecast = pd.Series([1.0, 2.0], [3, 4], name=name)
    ax = plot_forecast({name: forecast}, ax=Figure().subplots())
    for text in [*legend(ax), ax.get_ylabel(), ax.legend().get_texts()[0].get_text().lstrip()]:
        assert not cbook.is_math_text(text) and text.replace(r"\$", "$") == name


def test_no_plot_reads_a_name_as_mathematics(y):
    name, figure = "_$x^$", Figure(dpi=30)
    axes = figure.subplots(5)
    plot_forecast(pd.concat({name: ahead(y)}), series=name, ax=axes[0])
    plot_error_by_step({name: backtest(DRIFT, None, y, horizon=2)}, ax=axes[1])
    plot_leaderboard(compare({name: NaiveForecaster(name)}, None, y, horizon=1), ax=axes[2])
    plot_diagnostics(y.rename(name), axes={"series": axes[3]})
    plot_training({name: [1, 2]}, metric=name, ax=axes[4])
    figure.draw_without_rendering()
    for ax in axes:
        assert any(r"_\$x^\$" in text.get_text() for text in ax.findobj(Text))
    assert not plt.get_fignums()


def test_bad_input_is_refused_before_a_figure_is_made(y):
    forecast, results = ahead(y), backtest(DRIFT, None, y, horizon=2)
    cases = {
        "pd.Series": lambda: plot_forecast(np.ones(3)),
        "use plot_backtest": lambda: plot_forecast(results),
        "dict is empty": lambda: plot_forecast({}),
        "history is empty": lambda: plot_forecast(forecast, y[:0]),
        "history has no times": lambda: plot_forecast(forecast, y.to_numpy()),
        "actual has zoned times": lambda: plot_forecast(forecast, y, y.tz_localize("UTC")),
        "twice": lambda: plot_forecast(forecast, pd.concat([y, y])),
        "must be one series": lambda: plot_forecast(forecast, y.to_frame().assign(other=1)),
        "pd.to_datetime": lambda: plot_forecast(forecast, y.set_axis(y.index.strftime("%b %Y"))),
        "last must be": lambda: plot_forecast(forecast, y, last="some"),
        "no series ids": lambda: plot_forecast(forecast, series="a"),
        "one matplotlib Axes": lambda: plot_forecast(forecast, ax=Figure()),
        "steps 1 to 2": lambda: plot_backtest(results, step=3),
        "a forecast twice": lambda: plot_backtest(pd.concat([results, results])),
        "that backtest returns": lambda: plot_backtest(forecast),
        "has zeros": lambda: plot_error_by_step(results.assign(y=0), metric="mape"),
        "no observed value": lambda: plot_error_by_step(results.assign(y=np.nan)),
        "that compare returns": lambda: plot_leaderboard(results),
        "at least 10": lambda: plot_diagnostics(y[:5]),
        "at least 60": lambda: plot_diagnostics(y, season_length=30),
        "axes must be a dict": lambda: plot_diagnostics(y, axes=[]),
        "fitted network": lambda: plot_training(DRIFT),
        "metric must be": lambda: plot_training({"loss": [1]}, metric="mae"),
        "fitted PyramidalExtrapolator": lambda: plot_pyramid(PyramidalExtrapolator()),
    }
    for message, call in cases.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert not plt.get_fignums()


def test_without_matplotlib_a_plot_names_the_extra(monkeypatch, y):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="needs matplotlib, which the plot extra"):
        plot_forecast(ahead(y), y)


def test_components_and_effects_show_their_numbers():
    days, rng = pd.date_range("2023", periods=400, name="day"), np.random.default_rng(0)
    X = pd.DataFrame({"$heat": rng.normal(size=400), "idle": 0.0}, days)
    y = 100 + 5 * X["$heat"] + 9 * (days.day_of_week == 5) + rng.normal(size=400)
    model = skts.StructuralForecaster(7, holidays="US").fit(X, y.rename("y"))
    components, effects = model.predict_components(X), skts.learned_effects(model)
    axes = {ax.get_title(): ax for ax in plot_components(pd.concat({"a": components}), series="a")}
    assert axes[r"\$heat"].lines[0].get_ydata().tolist() == components["$heat"][1:].tolist()
    assert len(axes["season_7, last 4 cycles"].lines[0].get_ydata()) == 28 and "idle" not in axes
    bars, curve = plot_effects(effects)
    assert [x.get_width() for x in bars.patches] == sorted(effects.loc["holidays", "estimate"])
    assert curve.lines[0].get_ydata().tolist() == effects.loc["$heat", "estimate"].tolist()
    for plot, wrong in (plot_components, effects), (plot_effects, components):
        with pytest.raises(ValueError, match="must be"):
            plot(wrong)


@pytest.mark.parametrize(
    ("start", "freq", "corner"),
    [
        ("2012-12-04", "D", "2012-Dec to 2013-Jan"),
        ("2012-12-02", "12h", "2012-Dec"),
        ("2012-12-30 21:00", "h", "2012-Dec-30 to 2013-Jan-01"),
    ],
)
def test_the_corner_of_a_date_axis_names_all_that_it_shows(start, freq, corner):
    times = pd.date_range(start, periods=28, freq=freq)
    (ax,) = plot_components(pd.DataFrame({"level": range(28)}, times))
    ax.figure.canvas.draw()
    assert ax.xaxis.get_offset_text().get_text() == corner


def test_the_labels_of_effects_do_not_overlap():
    sizes = np.linspace(-25_000, 15_000, 12)
    names = [f"Martin Luther King Jr. Day {at}" for at in range(12)]
    one = pd.DataFrame({"value": names, "estimate": sizes, "lower": sizes, "upper": sizes})
    flag = one[:2].assign(value=[0, 1])
    for ax in plot_effects(pd.concat({"holidays": one, "open": flag, "offer": flag}).droplevel(1)):
        ax.figure.canvas.draw()
        for labels in ax.get_xticklabels(), ax.get_yticklabels():
            boxes = [label.get_window_extent() for label in labels]
            assert not any(a.overlaps(b) for a, b in pairwise(boxes))
