"""Every forecaster that the shared suites run. Exported ones that need no argument join unasked."""

from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from skts import (
    ArcsinScaler,
    BaseForecaster,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    NaiveForecaster,
    PerSeriesForecaster,
    PipelineForecaster,
)


def exported(base):
    classes = []
    for name in skts.__all__:
        try:  # TEMPORARY
            classes.append(getattr(skts, name))
        except (ImportError, AttributeError):
            pass
    return [c for c in classes if isinstance(c, type) and issubclass(c, base) and c is not base]


def lag_model(*steps, **options):
    return PipelineForecaster(make_pipeline(*steps), **options)


FORECASTERS = {
    **{
        kind.__name__: kind()
        for kind in exported(BaseForecaster)
        if "estimator" not in kind.__init__.__code__.co_varnames
    },
    **{f"Naive-{name}": NaiveForecaster(name) for name in ("seasonal", "drift", "mean")},
    "Pipeline-recursive": lag_model(
        Differencer(), StandardScaler(), LagFeaturizer(2), StandardScaler(), Ridge()
    ),
    "Pipeline-windows": lag_model(
        MovingAverageDetrender(2), ArcsinScaler(), LagFeaturizer([1], windows=3), Ridge()
    ),
    "Pipeline-direct": lag_model(
        StandardScaler(), LagFeaturizer(1), LinearRegression(), strategy="direct", max_horizon=8
    ),
    "Pipeline-forecaster": lag_model(StandardScaler(), Differencer(), NaiveForecaster("mean")),
    "PerSeries": PerSeriesForecaster(NaiveForecaster("drift")),
}
if "ARIMARegressor" in FORECASTERS:  # TEMPORARY
    FORECASTERS["ARIMARegressor-seasonal"] = skts.ARIMARegressor((1, 1, 1), (0, 1, 0, 2))
    FORECASTERS["Pipeline-ARIMARegressor"] = lag_model(
        StandardScaler(), Differencer(), skts.ARIMARegressor((1, 0, 0))
    )
