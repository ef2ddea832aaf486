"""scikit-learn's own checks, on every estimator but the networks, which have theirs."""

import pytest
from sklearn.base import TransformerMixin, clone
from sklearn.utils import estimator_checks as checks
from sklearn.utils.validation import has_fit_parameter

from skts import CalendarFeaturizer, Differencer, LagFeaturizer
from tests.zoo import FORECASTERS, exported

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRANSFORMERS = [
    *(kind() for kind in exported(TransformerMixin)),
    Differencer([1, 2]),
    LagFeaturizer([1, 3], windows=2),
    CalendarFeaturizer(periods=[7]),
]
NAMED = FORECASTERS | {repr(step): step for step in TRANSFORMERS}
ESTIMATORS, NAMES = list(NAMED.values()), {id(model): name for name, model in NAMED.items()}


NEXT_STEP = "with no times, a lone copy of the last row is the next step, not that row"
READ_ROWS_IN_ORDER = {
    "ARIMARegressor", "ARIMARegressor-seasonal", "AutoARIMARegressor", "AutoForecaster",
    "BoostedForecaster", "ETSForecaster", "IntermittentForecaster", "MSTLForecaster",
    "NaiveForecaster", "Naive-seasonal", "Naive-drift", "ThetaForecaster", "Ensemble", "PerSeries",
    "VARRegressor",
    "Conformal", "Pipeline-recursive", "Pipeline-windows", "Pipeline-direct", "Pipeline-forecaster",
    "Pipeline-Conformal", "Pipeline-ARIMA", "Differencer()", "Differencer(lag=[1, 2])",
    "LagFeaturizer()", "LagFeaturizer(lags=[1, 3], windows=2)", "MovingAverageDetrender()",
    "CalendarFeaturizer(periods=[7])", "StructuralForecaster",
}  # fmt: skip


def expected_failures(estimator):
    failures = {}
    if has_fit_parameter(estimator, "sample_weight"):
        failures["check_sample_weight_equivalence_on_dense_data"] = "a repeated row is another step"
    if NAMES[id(estimator)] == "MSTLForecaster":
        failures["check_regressor_multioutput"] = "its ARIMA cannot fit 10 covariates to 11 rows"
    if NAMES[id(estimator)] in READ_ROWS_IN_ORDER:
        failures["check_methods_subset_invariance"] = NEXT_STEP
    return failures


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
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
