import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from skts import ARIMARegressor, LagFeaturizer, NaiveForecaster
from skts.estimator import quick_clone


@pytest.mark.parametrize("model", [Ridge(2), SVR(), DummyRegressor(), ARIMARegressor((1, 0, 0))])
def test_a_quick_clone_is_an_unfitted_twin(model):
    model, X, y = clone(model), [[n % 3] for n in range(12)], [n % 5 for n in range(12)]
    expected = vars(clone(model))
    quick_clone(model).fit(X, y)
    assert vars(model) == expected == vars(quick_clone(model))
    assert vars(quick_clone(model.fit(X, y))) == expected


def test_a_quick_clone_shares_nothing_that_can_change():
    lags = LagFeaturizer([1, 2])
    assert quick_clone(lags).lags is not lags.lags
    assert quick_clone(NaiveForecaster("drift")).strategy == "drift"
