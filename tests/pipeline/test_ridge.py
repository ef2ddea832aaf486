"""A pipeline's quick fit of a plain Ridge, against scikit-learn's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts import LagFeaturizer, PipelineForecaster
from skts.pipeline.ridge import fit_plain_ridge

RNG = np.random.default_rng(0)
TABLE, TARGETS = 1e3 + RNG.normal(size=(60, 5)).cumsum(axis=0), RNG.normal(size=(60, 3))


@pytest.mark.parametrize("target", [TARGETS[:, 0], TARGETS], ids=["one", "several"])
@pytest.mark.parametrize("alpha", [1e-6, 1.0, 300])
def test_it_sets_all_that_ridge_sets(alpha, target):
    ours, theirs = Ridge(alpha), vars(Ridge(alpha).fit(TABLE, target))
    assert fit_plain_ridge(ours, TABLE.copy(), target)
    assert vars(ours).keys() >= theirs.keys()
    for name in "coef_", "intercept_":
        found, expected = np.asarray(getattr(ours, name)), np.asarray(theirs.pop(name))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, rtol=1e-9)
    assert {name: getattr(ours, name) for name in theirs} == theirs


@pytest.mark.parametrize(
    ("ridge", "table"),
    [
        (Ridge(positive=True), TABLE),
        (Ridge(fit_intercept=False), TABLE),
        (Ridge(np.ones(1)), TABLE),
        (Ridge(), np.tile(TABLE, 12)),
        (Ridge(), np.where(TABLE.max() == TABLE, np.nan, TABLE)),
        (Ridge(), 1e12 * np.tile(TABLE, 2)),
    ],
    ids=["positive", "no intercept", "alphas", "wide", "hole", "singular"],
)
def test_any_other_case_is_left_to_ridge(ridge, table):
    given = table.copy()
    assert not fit_plain_ridge(ridge, given, TARGETS[:, 0])
    assert not hasattr(ridge, "coef_")
    assert_allclose(given, table, rtol=1e-14)


def test_a_bad_alpha_is_still_refused():
    with pytest.raises(ValueError, match="alpha"):
        PipelineForecaster(make_pipeline(LagFeaturizer(2), Ridge(-1))).fit(None, TABLE[:, 0])
