"""The contract that every forecaster keeps. Read ``model``, ``director``, ``forecaster``."""

from skts.base.forecaster import BaseForecaster
from skts.base.window import WindowForecaster

__all__ = ["BaseForecaster", "WindowForecaster"]
