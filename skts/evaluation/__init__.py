"""Judge forecasts fairly: backtests, a leaderboard, metrics, scorers and splits."""

from skts.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    backtesting=["backtest"],
    leaderboard=["compare"],
    metrics=["grouped_mape", "interval_coverage", "mase", "smape", "winkler_score"],
    scorers=["forecast_scorer", "rolling_scorer"],
    splits=["PanelTimeSeriesSplit", "temporal_split"],
)
