"""The learned forecaster: one model for all series, origins and steps ahead.

Read ``rows`` (the baseline and the features), ``network``, ``learner`` and then ``forecaster``.
"""

from skts.compose.boosted.forecaster import BoostedForecaster

__all__ = ["BoostedForecaster"]
