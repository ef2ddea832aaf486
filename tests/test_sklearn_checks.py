"""scikit-learn's own checks, on every estimator but the networks, which have theirs."""

import pytest
from sklearn.base import TransformerMixin, clone
from sklearn.utils import estimator_checks as checks

from skts import ArcsinScaler, CalendarFeaturizer, Differencer, LagFeaturizer
from tests.zoo import FORECASTERS, exported

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRANSFORMERS = [
    *(kind() for kind in exported(TransformerMixin)),
    Differencer([1, 2]),
    LagFeaturizer([1, 3], windows=2),
    CalendarFeaturizer(periods=[7]),
]
ESTIMATORS = [*FORECASTERS.values(), *TRANSFORMERS]
ORDER_BLIND = ["CalendarFeaturizer()", "NaiveForecaster(strategy='mean')"]


def assumes_any_order(estimator):
    """The checks that shuffle, split or repeat rows, for the estimators that notice."""
    failures = {"check_sample_weight_equivalence_on_dense_data": "a repeated row is another step"}
    if not (isinstance(estimator, ArcsinScaler) or repr(estimator) in ORDER_BLIND):
        failures["check_methods_sample_order_invariance"] = "rows without times are in step order"
        failures["check_methods_subset_invariance"] = "a subset of such rows is other steps"
    return failures


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=assumes_any_order)
def test_estimator_checks(estimator, check):
    if getattr(estimator, "strategy", "") == "direct" and "idempotent" in check.func.__name__:
        estimator = clone(estimator).set_params(max_horizon=20)  # This check forecasts 20 steps.
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_column_names(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, clone(estimator))


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_get_feature_names_out_error,
    ],
)
def test_output_checks(transformer, check):
    check(type(transformer).__name__, transformer)
