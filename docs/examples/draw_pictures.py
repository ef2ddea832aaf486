"""Draw the pictures of the README and the manual: python docs/examples/draw_pictures.py"""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skts
from skts import plotting
from skts.datasets import load_co2, load_covid_ukraine, load_sunspots

HERE = Path(__file__).parent


def co2_forecast():
    example = runpy.run_path(str(HERE / "tune_co2.py"))
    train, test = example["train"], example["test"]
    # The example ends by updating its model with the hold-out, so fit those settings afresh.
    model = clone(example["search"].best_estimator_).fit(None, train)
    ax = plotting.plot_forecast({"tuned pipeline": model.forecast(len(test))}, train, test, last=60)
    ax.set(title="Mauna Loa CO₂: a forecast of the 24 months held out", ylabel="ppm")
    return ax


def interval():
    y = load_sunspots()
    model = skts.ARIMARegressor((9, 0, 0)).fit(None, y[:-15])
    forecast = model.forecast_interval(15, coverage=0.8)
    return plotting.plot_forecast(forecast, y[:-15], y[-15:], last=45)


def fan():
    y = load_sunspots()
    model = skts.ARIMARegressor((9, 0, 0)).fit(None, y[:-15])
    quantiles = model.forecast_quantiles(15, quantiles=[0.1, 0.25, 0.5, 0.75, 0.9])
    return plotting.plot_forecast(quantiles, y[:-15], y[-15:], last=45)


def panel():
    sales = runpy.run_path(str(HERE / "nightly_job.py"))["simulate_sales"]()
    sales, keys = sales.query("item != 'figs'"), ["store", "item"]
    units = sales.set_index([*keys, "day"])["units"].unstack(fill_value=0).stack().rename("units")
    model = skts.HierarchicalForecaster(skts.ETSForecaster(), [[], ["store"]], series_id=keys)
    quantiles = model.fit(None, units).forecast_quantiles(14)
    return plotting.plot_panel(units, quantiles, series=4, last=56)[0]


def backtest():
    models = {"AR(9)": skts.ARIMARegressor((9, 0, 0)), "naive": skts.NaiveForecaster()}
    y = load_sunspots()
    results = {
        name: skts.backtest(model, None, y, horizon=8, initial=249, coverage=0.8)
        for name, model in models.items()
    }
    left, right = plt.subplots(1, 2, figsize=(9, 3.4), width_ratios=[2, 1], layout="constrained")[1]
    for ax in left, right:
        ax.spines[["top", "right"]].set_visible(False)
    plotting.plot_backtest(results["AR(9)"], ax=left).set(ylim=(-50, 270), ylabel="sunspots")
    return plotting.plot_error_by_step(results, ax=right)


def leaderboard():
    models = {
        "ARIMA": skts.AutoARIMARegressor(),
        "ETS": skts.ETSForecaster(),
        "theta": skts.ThetaForecaster(),
        "drift": skts.NaiveForecaster("drift"),
        "ARIMA(200, 1, 99)": skts.ARIMARegressor((200, 1, 99)),
    }
    return plotting.plot_leaderboard(skts.compare(models, None, load_co2(), horizon=12))


def diagnostics():
    return plotting.plot_diagnostics(load_co2()["1985":])["series"]


def training():
    network = skts.KerasLSTMRegressor(linear_path=False, validation_fraction=0.2, random_state=0)
    model = skts.PipelineForecaster(make_pipeline(skts.LagFeaturizer(12), network))
    return plotting.plot_training(model.fit(None, load_sunspots()), metric="rmse")


def pyramid():
    model = skts.PyramidalExtrapolator(row=8).fit(None, load_covid_ukraine()[:21])
    return plotting.plot_pyramid(model, last=12)


def save(figure, path):
    """Write a PNG with a palette, which is a third of the size."""
    figure.savefig(path, dpi=100)
    plt.close(figure)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)


if __name__ == "__main__":
    pictures = (
        co2_forecast,
        interval,
        fan,
        panel,
        backtest,
        leaderboard,
        diagnostics,
        training,
        pyramid,
    )
    for draw in pictures:
        save(draw().figure, HERE.parent / "images" / f"{draw.__name__}.png")
