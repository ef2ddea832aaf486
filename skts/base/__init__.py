"""The contract that every forecaster keeps.

``model`` has the arithmetic that a subclass supplies, and ``adjustment`` what may be taken out of
its data first. ``runner`` runs both on arrays, for the core and for wrappers alike. ``fitting`` and
``director`` lead from users' rows to those arrays, and ``forecaster`` has the public methods.
"""

from skts.base.adjustment import Adjustment
from skts.base.director import Director
from skts.base.forecaster import BaseForecaster
from skts.base.runner import Runner
from skts.base.window import WindowForecaster

__all__ = ["Adjustment", "BaseForecaster", "Director", "Runner", "WindowForecaster"]
