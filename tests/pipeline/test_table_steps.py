"""What a stock Pipeline takes after the lags."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skts import ArcsinScaler, LagFeaturizer, PipelineForecaster
from tests.pipeline.tables import lag_frame, lag_table, long_frame, recursive_by_hand, wave
from tests.zoo import lag_model

Y = wave()
OFFERS = pd.DataFrame({"offer": np.random.default_rng(0).integers(0, 3, 80)}, Y.index)
WORDS = OFFERS["offer"].map({0: "none", 1: "mail", 2: "radio"}).to_frame()
SALES = (Y + 5 * OFFERS["offer"]).rename("y")


class LastTwo(TransformerMixin, BaseEstimator):
    """Written for arrays, with no names and no set_output."""

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return X[:, -2:]


class DuckMean(BaseEstimator):
    def fit(self, X, y, shift=0):
        self.mean_ = np.mean(y) + shift
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), LastTwo(), Ridge()],
        [StandardScaler(), FunctionTransformer(lambda X: X[:, ::2]), Ridge()],
        [FunctionTransformer(lambda X: X[["y_lag_1"]]), Ridge()],
        [make_pipeline(StandardScaler(), PCA(2)), make_pipeline(StandardScaler(), Ridge())],
        [StandardScaler().set_output(transform="pandas"), PCA(2), Ridge()],
        [StandardScaler().set_output(transform="polars"), Ridge()],
        [StandardScaler(copy=False).set_output(transform="pandas"), Ridge()],
    ],
    ids=[
        "own",
        "array function",
        "frame function",
        "nested",
        "pandas",
        "polars",
        "in place",
    ],
)
def test_steps_get_what_a_pipeline_gives_them(steps):
    model = lag_model(LagFeaturizer(3), *steps).fit(None, Y)
    assert_allclose(model.forecast(4), recursive_by_hand(make_pipeline(*steps), Y, 3, 4))
    assert len(model.estimator_.named_steps) == len(model.estimator_)


def test_a_series_step_after_the_lags_adds_no_column():
    model = lag_model(LagFeaturizer(3), ArcsinScaler(), Ridge()).fit(None, np.arange(30.0))
    assert model.regressors_[0].n_features_in_ == 3


@pytest.mark.parametrize(
    ("X", "dtype"),
    [(OFFERS, np.int64), (OFFERS > 0, bool), (WORDS, WORDS["offer"].dtype)],
    ids=["int", "bool", "text"],
)
def test_covariates_keep_their_dtype_and_may_be_encoded_sparsely(X, dtype):
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include=dtype)),
        remainder="passthrough",
        sparse_threshold=1,
    )
    model = lag_model(LagFeaturizer(2), encode, Ridge()).fit(X[:70], SALES[:70])
    table, target = lag_table(SALES[:71], 2)
    table["offer"] = pd.Series(X["offer"].to_numpy()[2:71], dtype=dtype)
    by_hand = make_pipeline(encode, Ridge()).fit(table[:-1], target[:-1])
    assert by_hand[-1].n_features_in_ > 3
    assert_allclose(model.forecast(1, X[70:]), by_hand.predict(table[-1:]), 1e-4)


def test_categories_pass_a_column_transformer():
    scale = make_column_transformer((StandardScaler(), ["y_lag_1"]), remainder="passthrough")
    trees = HistGradientBoostingRegressor(max_iter=5)
    model = lag_model(LagFeaturizer(), scale, trees).fit(WORDS[:70], SALES[:70])
    assert model.regressors_[0].is_categorical_.tolist() == [False, True]
    plain = lag_model(LagFeaturizer(), trees).fit(WORDS.astype("category")[:70], SALES[:70])
    assert_allclose(model.forecast(5, WORDS[70:]), plain.forecast(5, WORDS[70:]))


@pytest.mark.parametrize("columns", [["offer"], [-1], slice("offer", None), [False, False, True]])
def test_dropping_every_lag_is_refused(columns):
    step = make_column_transformer((StandardScaler(), columns))
    with pytest.raises(ValueError, match="covariates="):
        lag_model(LagFeaturizer(2), step, Ridge()).fit(OFFERS, SALES)


def booster(package, **settings):
    module = pytest.importorskip(package)
    name, quiet = {
        "lightgbm": ("LGBMRegressor", {"verbose": -1, "n_jobs": 1, "min_child_samples": 5}),
        "xgboost": ("XGBRegressor", {"n_jobs": 1}),
        "catboost": ("CatBoostRegressor", {"verbose": 0, "allow_writing_files": False}),
    }[package]
    return getattr(module, name)(**{"n_estimators": 5} | quiet | settings)


@pytest.mark.parametrize("package", ["lightgbm", "xgboost"])
def test_names_that_boosters_refuse(package):
    model = lag_model(LagFeaturizer(2), booster(package))
    X = OFFERS.assign(other=OFFERS["offer"] ** 2)
    expected = model.fit(X[:70], SALES[:70]).forecast(3, X[70:])
    X.columns = ["a[1]", "a<1]"]
    result = model.fit(X[:70], SALES[:70].rename('Load [MW], "net"')).forecast(3, X[70:])
    assert_allclose(result, expected)


@pytest.mark.parametrize("X", [OFFERS, WORDS, WORDS.astype("category")], ids=["int", "text", "cat"])
def test_catboost_categories(X):
    model = lag_model(LagFeaturizer(2), booster("catboost", cat_features=["offer"]))
    model.fit(X[:70], SALES[:70])
    table, target = lag_table(SALES[:71], 2)
    table["offer"] = X["offer"].array[2:71]
    by_hand = booster("catboost", cat_features=["offer"]).fit(table[:-1], target[:-1])
    assert_allclose(model.forecast(1, X[70:]), by_hand.predict(table[-1:]))
    novel = 7 if X is OFFERS else "poster"
    expected = by_hand.predict(table[-1:].assign(offer=novel))
    assert_allclose(model.forecast(1, X[70:].assign(offer=novel)), expected)


@pytest.mark.parametrize("package", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_early_stopping_on_the_last_rows(package):
    def make():
        return booster(package, n_estimators=60, learning_rate=0.5, early_stopping_rounds=3)

    table, target = lag_table(Y, 7)
    scaler = StandardScaler().set_output(transform="pandas").fit(table[:-15])
    table, last = scaler.transform(table), scaler.transform(lag_frame(Y[-7:].to_numpy()))
    by_hand = make().fit(table[:-15], target[:-15], eval_set=[(table[-15:], target[-15:])])
    model = lag_model(LagFeaturizer(7), StandardScaler(), make(), validation_fraction=0.2)
    assert_allclose(model.fit(None, Y).forecast(1), by_hand.predict(last))
    name = model.estimator.steps[-1][0]
    for rows in (Y.index[-15:], Y[-15:]), (table[-15:], target[-15:]):
        model.fit(None, Y[:-15], **{f"{name}__eval_set": [rows]})
        assert model.forecast(1).index[0] == Y.index[-15]
        assert_allclose(model.forecast(1, history=Y), by_hand.predict(last))


def test_scikit_learns_booster_stops_on_the_last_steps_of_all_series():
    pytest.importorskip("sklearn", "1.7")
    trees = HistGradientBoostingRegressor(early_stopping=True, min_samples_leaf=3, max_iter=30)
    both = pd.concat({"a": Y[:43], "b": 2 * Y[:43]}, names=["id", "day"])
    model = lag_model(LagFeaturizer(3), trees, series_id="id").fit(None, both)
    table, target = model.make_table(None, both)
    late = table.index.get_level_values("day") >= Y.index[39]
    trees.fit(table[~late], target[~late], X_val=table[late], y_val=target[late])
    assert_allclose(model.regressors_[0].validation_score_, trees.validation_score_)


def test_fit_parameters():
    model = lag_model(LagFeaturizer(2), DuckMean())
    for params in {"duckmean__shift": 3}, {"shift": 3}:
        assert_allclose(model.fit(None, Y, **params).forecast(1), Y[2:].mean() + 3)
    with pytest.raises(ValueError, match=r"no step 'ridge'.*duckmean"):
        model.fit(None, Y, ridge__shift=3)


def test_parameters_with_a_value_for_each_row_follow_their_rows():
    weight, order = np.linspace(0.1, 1, 80), np.random.default_rng(0).permutation(80)
    model = lag_model(LagFeaturizer(2), StandardScaler(), Ridge())
    params = {"standardscaler__sample_weight": weight**2, "ridge__sample_weight": weight}
    model.fit(None, Y.iloc[order], **{key: value[order] for key, value in params.items()})
    by_hand = make_pipeline(StandardScaler(), Ridge())
    by_hand.fit(*lag_table(Y, 2), **{key: value[2:] for key, value in params.items()})
    assert_allclose(model.regressors_[0].coef_, by_hand[-1].coef_)


def test_a_request_of_the_regressor_is_routed():
    weight = np.linspace(0.1, 1, 80)
    expected = lag_model(LagFeaturizer(2), Ridge()).fit(None, Y, weight).forecast(2)
    with config_context(enable_metadata_routing=True):
        model = lag_model(LagFeaturizer(2), Ridge().set_fit_request(sample_weight=True))
        model.set_score_request(sample_weight=False)
        search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2))
        search.fit(Y.index, Y, sample_weight=weight)
    assert_allclose(search.best_estimator_.forecast(2), expected)


class Counting(StandardScaler):
    fits = 0

    def fit(self, X, y=None):
        Counting.fits += 1
        return super().fit(X, y)


def test_memory_caches_the_table_steps(tmp_path):
    pipe = make_pipeline(LagFeaturizer(2), Counting(), Ridge(), memory=str(tmp_path))
    for alpha, y in (1, Y), (9, Y), (9, 2 * Y):
        model = PipelineForecaster(pipe.set_params(ridge__alpha=alpha)).fit(None, y)
        by_hand = make_pipeline(StandardScaler(), Ridge(alpha))
        assert_allclose(model.forecast(2), recursive_by_hand(by_hand, y, 2, 2))
    assert Counting.fits == 2


def test_later_rows_may_hold_a_new_series():
    frame = long_frame([60, 40, 9])
    early = frame["day"] < frame["day"].max() - pd.Timedelta(days=9)
    trees = booster("xgboost", early_stopping_rounds=2)
    model = lag_model(StandardScaler(), LagFeaturizer(7), trees, series_id="id")
    later = frame[~early], frame["y"][~early]
    model.fit(frame[early], frame["y"][early], eval_set=[(frame[early], frame["y"][early]), later])
    table, target = model.make_table(*later)
    error = np.sqrt(((model.regressors_[0].predict(table) - target) ** 2).mean())
    assert_allclose(model.regressors_[0].best_score, error, 1e-5)
    assert model.series_ids_.tolist() == ["s0", "s1"]


def test_catboosts_variance_is_no_forecast():
    model = lag_model(LagFeaturizer(2), booster("catboost", loss_function="RMSEWithUncertainty"))
    forecast = model.fit(None, Y).forecast(2)
    mean, _ = model.regressors_[0].predict(lag_frame(Y[-2:].to_numpy()))[0]
    assert_allclose(forecast.iloc[0], mean)


def test_a_step_that_reads_other_rows_is_refused():
    X = pd.DataFrame({"price": wave(seed=1)})
    shift = FunctionTransformer(lambda X: X.assign(before=X["price"].shift(1).fillna(0)))
    lags = LagFeaturizer(2)
    for model in lag_model(lags, shift, Ridge()), lag_model(lags, Ridge(), covariates=shift):
        with pytest.raises(ValueError, match="covariates=LagFeaturizer"):
            model.fit(X, Y)


def test_with_no_lags_a_booster_gets_the_id():
    frame = long_frame([50, 50])
    trees = HistGradientBoostingRegressor(max_iter=5)
    model = PipelineForecaster(trees, series_id="id").fit(frame, frame["y"])
    X = frame[["price", "id"]].astype({"id": "category"})
    assert_allclose(model.predict(frame)[1:50], trees.fit(X, frame["y"]).predict(X)[1:50])
    floats = make_column_transformer((StandardScaler(), make_column_selector(dtype_include=float)))
    with pytest.warns(UserWarning, match="by name"):
        lag_model(floats, Ridge(), series_id="id").fit(frame, frame["y"])
