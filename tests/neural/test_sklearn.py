import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skts import KerasGRURegressor, KerasLSTMRegressor, KerasSimpleRNNRegressor
from tests.neural.tables import needs_tensorflow, small

pytestmark = needs_tensorflow

KINDS = [KerasLSTMRegressor, KerasGRURegressor, KerasSimpleRNNRegressor]
# No other test has two units, so none meets the functions that are traced here.
MODELS = [*(small(kind, units=2) for kind in KINDS), small(KINDS[-1], units=2, stateful=True)]


@pytest.fixture(autouse=True)
def without_xla(monkeypatch):
    """Run the same graphs uncompiled: the checks use dozens of shapes, each only briefly."""
    import tensorflow as tf

    def trace(function, *signature):
        return tf.function(function, autograph=False).get_concrete_function(*signature)

    monkeypatch.setattr("skts.neural.backend.compiled._compile", trace)


def expected_failures(model):
    names = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
    return {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows fall in other batches",
        **dict.fromkeys(names if model.stateful else [], "the state passes from row to row"),
    }


@parametrize_with_checks(MODELS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names():
    for kind in KINDS:
        check_dataframe_column_names_consistency(kind.__name__, small(kind, units=2))
