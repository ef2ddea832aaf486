from .arima import ARIMARegressor as ARIMARegressor
from .arima import AutoARIMARegressor as AutoARIMARegressor
from .chronos import ChronosForecaster as ChronosForecaster
from .ets import ETSForecaster as ETSForecaster
from .intermittent import IntermittentForecaster as IntermittentForecaster
from .naive import NaiveForecaster as NaiveForecaster
from .pyramid import PyramidalExtrapolator as PyramidalExtrapolator
from .theta import ThetaForecaster as ThetaForecaster
