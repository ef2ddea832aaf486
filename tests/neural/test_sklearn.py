from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skts import KerasGRURegressor, KerasLSTMRegressor, KerasSimpleRNNRegressor
from tests.neural.tables import needs_tensorflow, small

pytestmark = needs_tensorflow

KINDS = [KerasLSTMRegressor, KerasGRURegressor, KerasSimpleRNNRegressor]
MODELS = [*(small(kind) for kind in KINDS), small(KerasSimpleRNNRegressor, stateful=True)]


def order_checks(model):
    names = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
    return dict.fromkeys(names if model.stateful else [], "the state passes from row to row")


@parametrize_with_checks(MODELS, expected_failed_checks=order_checks)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names():
    for kind in KINDS:
        check_dataframe_column_names_consistency(kind.__name__, small(kind))
