"""Judge forecasts fairly: backtests, a leaderboard, metrics, scorers and splits."""

from skts.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    metrics=["grouped_mape", "interval_coverage", "mase", "smape", "winkler_score"],
)
