"""Judge forecasts fairly: backtests, a leaderboard, metrics, scorers and splits."""

from skts.evaluation.metrics import mase, smape

__all__ = ["mase", "smape"]
