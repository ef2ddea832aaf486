"""Time series estimators that work inside stock scikit-learn."""

import lazy_loader

import skts.storage.former  # noqa: F401  Old pickles name modules that have since moved.

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so no import pays early for numba or TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
