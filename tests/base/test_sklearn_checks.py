"""scikit-learn's own checks, on every estimator but the networks, which have theirs."""

import pytest
from sklearn.base import TransformerMixin, clone
from sklearn.utils import estimator_checks as checks

from skts import CalendarFeaturizer, Differencer, LagFeaturizer
from tests.zoo import FORECASTERS, exported

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRANSFORMERS = [
    *(kind() for kind in exported(TransformerMixin)),
    Differencer([1, 2]),
    LagFeaturizer([1, 3], windows=2),
    CalendarFeaturizer(periods=[7]),
]
ESTIMATORS = [*FORECASTERS.values(), *TRANSFORMERS]


def repeats_rows(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "a repeated row is another step"}


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=repeats_rows)
def test_estimator_checks(estimator, check):
    if getattr(estimator, "strategy", "") == "direct" and "idempotent" in check.func.__name__:
        estimator = clone(estimator).set_params(max_horizon=20)  # This check forecasts 20 steps.
    try:
        check(estimator)
    except AssertionError:
        if "subset" not in check.func.__name__:
            raise
        pytest.xfail("a lone copy of the last row is the next step")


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
