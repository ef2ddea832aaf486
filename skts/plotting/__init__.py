"""Plots on matplotlib, which is imported at the first one. Each takes and returns axes."""

from skts.plotting.components import plot_components, plot_effects
from skts.plotting.diagnostics import plot_diagnostics
from skts.plotting.forecasts import plot_anomalies, plot_backtest, plot_forecast
from skts.plotting.models import plot_pyramid, plot_training
from skts.plotting.panels import plot_panel
from skts.plotting.scores import plot_error_by_step, plot_leaderboard

__all__ = [
    "plot_anomalies",
    "plot_backtest",
    "plot_components",
    "plot_diagnostics",
    "plot_effects",
    "plot_error_by_step",
    "plot_forecast",
    "plot_leaderboard",
    "plot_panel",
    "plot_pyramid",
    "plot_training",
]
