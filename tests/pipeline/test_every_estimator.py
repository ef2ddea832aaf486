"""Every scikit-learn regressor and transformer, and the boosters, against a hand-built table."""

import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor
from sklearn.feature_selection import f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from skts import LagFeaturizer
from tests.pipeline.tables import direct_by_hand, recursive_by_hand, wave
from tests.zoo import lag_model

pytestmark = pytest.mark.filterwarnings("ignore")

Y = wave(50) / 10
QUICK = {
    "random_state": 0, "n_estimators": 3, "max_iter": 5, "n_components": 2, "n_clusters": 3,
    "cv": 2, "k": 2, "n_quantiles": 10, "max_subpopulation": 20, "transform_max_iter": 20,
    "n_features_to_select": 2, "handle_unknown": "ignore",
    "score_func": f_regression, "percentile": 70,
}  # fmt: skip
PARTS = {
    "ColumnTransformer": [[("scale", StandardScaler(), [0, 2])]],
    "FeatureUnion": [[("scale", StandardScaler()), ("same", "passthrough")]],
    "StackingRegressor": [[("a", Ridge()), ("b", Ridge(9))]],
    "VotingRegressor": [[("a", Ridge()), ("b", Ridge(9))]],
    "SparseCoder": [np.eye(3)],
    **{
        name: [Ridge()] for name in ("RFE", "RFECV", "SelectFromModel", "SequentialFeatureSelector")
    },
}
# These take text, labels, a kernel, one column or several targets, or predict classes.
OTHER_INPUT = {
    "DictVectorizer", "FeatureHasher", "HashingVectorizer", "PatchExtractor", "LabelBinarizer",
    "LabelEncoder", "MultiLabelBinarizer", "KernelCenterer", "IsotonicRegression",
    "MultiOutputRegressor", "RegressorChain", "MultiTaskElasticNet", "MultiTaskElasticNetCV",
    "MultiTaskLasso", "MultiTaskLassoCV", "StackingClassifier", "VotingClassifier",
    "LinearDiscriminantAnalysis", "NeighborhoodComponentsAnalysis", "TSNE", "PLSSVD",
}  # fmt: skip
SPECIAL = {
    "GenericUnivariateSelect": {"param": 70},
    "OrthogonalMatchingPursuitCV": {"max_iter": 3},
    "CCA": {"n_components": 1},
    "PLSCanonical": {"n_components": 1},
    "MissingIndicator": {"features": "all"},
    "OrdinalEncoder": {"handle_unknown": "use_encoded_value", "unknown_value": -1},
    "TargetEncoder": {"cv": 5},
    "RBFSampler": {"n_components": 5},
    # With fewer neighbours the graph falls apart, and rounding picks the embedding.
    "LocallyLinearEmbedding": {"n_neighbors": 10},
}
KINDS = dict(all_estimators(["regressor", "transformer"]))


def make(name):
    step = KINDS[name](*PARTS.get(name, []))
    settings, known = QUICK | SPECIAL.get(name, {}), step.get_params(deep=False)
    return step.set_params(**{key: value for key, value in settings.items() if key in known})


def check(*steps):
    by_hand = make_pipeline(*steps)
    model = lag_model(LagFeaturizer(3), *steps)
    assert_allclose(model.fit(None, Y).forecast(3), recursive_by_hand(by_hand, Y, 3, 3), 1e-5, 1e-8)
    model.set_params(strategy="direct", max_horizon=2).fit(None, Y)
    together = len(model.regressors_) == 1
    assert_allclose(model.forecast(2), direct_by_hand(by_hand, Y, 3, 2, together), 1e-5)


@pytest.mark.parametrize("name", sorted(set(KINDS) - OTHER_INPUT))
def test_scikit_learn(name):
    step = make(name)
    check(*([step] if is_regressor(step) else [step, Ridge(solver="lsqr")]))


@pytest.mark.parametrize(
    ("package", "name", "settings"),
    [
        ("lightgbm", "LGBMRegressor", {"verbose": -1, "min_child_samples": 5, "n_jobs": 1}),
        ("xgboost", "XGBRegressor", {"n_jobs": 1}),
        ("xgboost", "XGBRegressor", {"objective": "reg:quantileerror", "quantile_alpha": 0.5}),
        ("catboost", "CatBoostRegressor", {"verbose": 0, "allow_writing_files": False}),
    ],
)
def test_boosters(package, name, settings):
    pytest.importorskip(package)
    check(getattr(importlib.import_module(package), name)(n_estimators=5, **settings))


def test_a_forest_that_cannot_take_several_targets_gets_one_model_a_step():
    check(clone(make("RandomForestRegressor")).set_params(monotonic_cst=[0, 0, 1]))
