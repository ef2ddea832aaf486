"""Recurrent networks, as regressors on lag tables. TensorFlow is loaded on first use."""

from skts.neural.regressors import KerasGRURegressor, KerasLSTMRegressor, KerasSimpleRNNRegressor

__all__ = ["KerasGRURegressor", "KerasLSTMRegressor", "KerasSimpleRNNRegressor"]
