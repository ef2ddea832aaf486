from .auto import AutoForecaster as AutoForecaster
from .boosted import BoostedForecaster as BoostedForecaster
from .conformal import ConformalForecaster as ConformalForecaster
from .ensemble import EnsembleForecaster as EnsembleForecaster
from .hierarchy import HierarchicalForecaster as HierarchicalForecaster
from .mstl import MSTLForecaster as MSTLForecaster
from .per_series import PerSeriesForecaster as PerSeriesForecaster
from .pipeline import PipelineForecaster as PipelineForecaster
