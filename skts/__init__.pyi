from .base import BaseForecaster as BaseForecaster
from .compose import AutoForecaster as AutoForecaster
from .compose import BoostedForecaster as BoostedForecaster
from .compose import ConformalForecaster as ConformalForecaster
from .compose import EnsembleForecaster as EnsembleForecaster
from .compose import MSTLForecaster as MSTLForecaster
from .compose import PerSeriesForecaster as PerSeriesForecaster
from .compose import PipelineForecaster as PipelineForecaster
from .evaluation import backtest as backtest
from .evaluation import compare as compare
from .forecasters import ARIMARegressor as ARIMARegressor
from .forecasters import AutoARIMARegressor as AutoARIMARegressor
from .forecasters import ChronosForecaster as ChronosForecaster
from .forecasters import ETSForecaster as ETSForecaster
from .forecasters import IntermittentForecaster as IntermittentForecaster
from .forecasters import NaiveForecaster as NaiveForecaster
from .forecasters import PyramidalExtrapolator as PyramidalExtrapolator
from .forecasters import ThetaForecaster as ThetaForecaster
from .neural import KerasGRURegressor as KerasGRURegressor
from .neural import KerasLSTMRegressor as KerasLSTMRegressor
from .neural import KerasSimpleRNNRegressor as KerasSimpleRNNRegressor
from .preprocessing import ArcsinScaler as ArcsinScaler
from .preprocessing import CalendarFeaturizer as CalendarFeaturizer
from .preprocessing import Differencer as Differencer
from .preprocessing import LagFeaturizer as LagFeaturizer
from .preprocessing import MovingAverageDetrender as MovingAverageDetrender

__version__: str
