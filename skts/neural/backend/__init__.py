"""The part of the networks that imports TensorFlow, at the first ``fit`` or ``predict``."""

from skts.neural.backend.compiled import predict
from skts.neural.backend.wrapper import restore, train

__all__ = ["predict", "restore", "train"]
