"""The part of the networks that imports TensorFlow. Reach it through ``network.backend()``."""

from skts.neural.backend.compiled import predictor
from skts.neural.backend.wrapper import restore, train

__all__ = ["predictor", "restore", "train"]
