"""What to look at before fitting a model and after: stationarity, orders and residuals."""

from skts.diagnostics.correlations import autocorrelations
from skts.diagnostics.orders import Orders, suggest_orders
from skts.diagnostics.report import Report
from skts.diagnostics.residuals import check_residuals
from skts.diagnostics.unit_roots import stationarity

__all__ = [
    "Orders",
    "Report",
    "autocorrelations",
    "check_residuals",
    "stationarity",
    "suggest_orders",
]
