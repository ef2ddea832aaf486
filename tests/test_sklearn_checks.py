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


def order_matters(estimator):
    """The checks that shuffle, split or repeat rows, which changes a series."""
    if isinstance(estimator, ArcsinScaler) or repr(estimator) == "CalendarFeaturizer()":
        return {}
    failures = {
        "check_methods_sample_order_invariance": "rows without times are steps, in their order",
        "check_methods_subset_invariance": "a subset of rows without times is other steps",
        "check_sample_weight_equivalence_on_dense_data": "a repeated row is another step",
    }
    flat = [getattr(estimator, "estimator", estimator)]
    if getattr(flat[0], "strategy", None) == "mean":
        return {}
    return failures


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=order_matters)
def test_estimator_checks(estimator, check):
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
