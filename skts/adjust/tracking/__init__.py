"""Following a model's errors after its fit: ``learning`` weighs them, and ``adjustment`` acts."""

from skts.adjust.tracking.adjustment import Tracking

__all__ = ["Tracking"]
