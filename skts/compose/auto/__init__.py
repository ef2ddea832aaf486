"""The default forecast. Read ``forecaster``, then ``candidates`` and ``selection``."""

from skts.compose.auto.forecaster import AutoForecaster
from skts.storage.former import former_classes

__all__ = ["AutoForecaster"]
__getattr__ = former_classes("State")
