"""The learned forecaster: one model for all series, origins and steps ahead.

Read ``rows`` (the baseline and the features), ``network``, ``learner`` and then ``forecaster``.
``pooling`` comes before them all in a panel of sparse demand.
"""

from skts.forecasters.boosted.forecaster import BoostedForecaster

__all__ = ["BoostedForecaster"]
