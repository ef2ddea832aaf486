"""The contract that every forecaster keeps. Each class extends the one before.

``model`` has the arithmetic that a subclass supplies, on arrays; ``fitting`` and ``forecasting``
call it; and ``forecaster`` has the public methods.
"""

from skts.base.forecaster import BaseForecaster
from skts.base.window import WindowForecaster

__all__ = ["BaseForecaster", "WindowForecaster"]
