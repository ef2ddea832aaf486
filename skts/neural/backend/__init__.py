"""The part of the networks that imports TensorFlow, at the first ``fit`` or ``predict``."""
