"""Transformers of series, and a way to make a series from events."""

from skts.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    arcsin=["ArcsinScaler"],
    base=["StepWithMemory"],
    calendar=["CalendarFeaturizer"],
    detrender=["MovingAverageDetrender"],
    differencer=["Differencer"],
    events=["count_events"],
    lags=["LagFeaturizer"],
)
