from .auto import AutoForecaster as AutoForecaster
from .conformal import ConformalForecaster as ConformalForecaster
from .ensemble import EnsembleForecaster as EnsembleForecaster
from .hierarchy import HierarchicalForecaster as HierarchicalForecaster
from .per_series import PerSeriesForecaster as PerSeriesForecaster
