"""Tune a forecasting pipeline on the Mauna Loa CO2 series with stock scikit-learn."""

from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from skts import ArcsinScaler, Differencer, LagFeaturizer, NaiveForecaster, PipelineForecaster
from skts.datasets import load_co2

y = load_co2()
train, test = y[:-24], y[-24:]

pipe = Pipeline(
    [
        ("diff", Differencer(lag=12)),
        ("arcsin", ArcsinScaler()),
        ("lags", LagFeaturizer(lags=12)),
        ("model", KernelRidge(kernel="rbf")),
    ]
)
grid = {
    "estimator__lags__lags": [6, 12, 24],
    "estimator__model__alpha": [0.01, 0.1, 1],
    "estimator__model__gamma": [0.01, 0.1],
}
search = GridSearchCV(
    PipelineForecaster(pipe),
    grid,
    cv=TimeSeriesSplit(5, test_size=24),
    scoring="neg_mean_absolute_error",
).fit(train.index, train)
print("Best settings:", search.best_params_)

naive = NaiveForecaster("seasonal").fit(train.index, train)
error = mean_absolute_error(test, search.predict(test.index))
naive_error = mean_absolute_error(test, naive.predict(test.index))
print(f"Hold-out MAE over 24 months: {error:.2f} ppm (seasonal naive: {naive_error:.2f} ppm)")

forecast = search.best_estimator_.update(test.index, test).forecast(12)
print("Forecast (ppm):", forecast.round(2).to_string(), sep="\n")
