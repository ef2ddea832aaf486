"""A generated stock pipeline is refused with a fix, or else it is honest and uses every step."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skts import (
    ArcsinScaler,
    ARIMARegressor,
    Differencer,
    LagFeaturizer,
    MovingAverageDetrender,
    NaiveForecaster,
    PyramidalExtrapolator,
)

N_CASES = 120
STOCK = StandardScaler | MinMaxScaler
DAYS = pd.date_range("2024-01-01", periods=60)
CUT, CHANGED = DAYS[50], DAYS[54]
FIX = re.compile(r"LagFeaturizer|set_output|series_id|PipelineForecaster|ColumnTransformer")


@dataclass
class Case:
    pipe: Pipeline
    data: pd.DataFrame
    form: str
    must_fit: bool

    def shaped(self, data):
        """``X`` and ``y`` of a long frame, in this case's form."""
        if self.form == "columns":
            return data, data["y"]
        if self.form == "index":
            return (X := data.set_index(["day", "id"])), X["y"]
        X = data.drop(columns="id").set_index("day")
        return (X.to_numpy(), X["y"].to_numpy()) if self.form == "array" else (X, X["y"])

    def fit(self, data, pipe=None):
        return clone(pipe or self.pipe).fit(*self.shaped(data[data.day < CUT]))

    def later(self, data):
        return self.shaped(data[data.day >= CUT])[0]


def generate(seed):
    rng = np.random.default_rng(seed)

    def one_of(*options):
        return options[rng.integers(len(options))]

    form = one_of("frame", "array", "index", "columns")
    keys, many = {"series_id": "id" if form == "columns" else None}, form in ("index", "columns")
    parts = []
    for name, size, days in [("a", 1, DAYS), ("b", 30, DAYS[7:])][: 1 + many]:
        x = rng.normal(size=len(days))
        y = size * (50 + rng.normal(size=len(days)).cumsum() + x)
        parts.append(pd.DataFrame({"y": y, "x": x, "day": days, "id": name}))
    data = pd.concat(parts, ignore_index=True).drop(columns=one_of([], ["x"]))
    data = (
        data.sample(frac=1, random_state=seed) if form != "array" and rng.random() < 0.5 else data
    )

    def series_step():
        own = Differencer(one_of(1, 3), **keys), MovingAverageDetrender(3, **keys)
        stock = [] if form == "columns" else [one_of(StandardScaler(), MinMaxScaler())]
        return one_of(*own, ArcsinScaler(**keys), *stock)

    def lags():
        return LagFeaturizer(one_of(2, [2, 5]), one_of(None, 3), gap=one_of(0, 1), **keys)

    def branch():
        return one_of(lags(), make_pipeline(series_step(), lags()), series_step(), "passthrough")

    steps = [series_step() for _ in range(rng.integers(3))]
    # The default fallback repeats the last value, which no pointwise step can change.
    pyramid = PyramidalExtrapolator(fallback=NaiveForecaster("mean"))
    final = one_of(Ridge(), Ridge(), ARIMARegressor((1, 0, 0)), pyramid)
    plain = True
    if isinstance(final, Ridge) or rng.random() < 0.2:
        columns = ["y", "day", "id"] if form == "columns" else [0]
        split = make_column_transformer((lags(), columns), remainder=one_of("drop", "passthrough"))
        steps.append(one_of(lags(), lags(), make_union(lags(), branch()), split, series_step()))
        plain = isinstance(steps[-1], LagFeaturizer) and isinstance(final, Ridge)
    if all(isinstance(step, STOCK) for step in steps):
        steps.insert(0, Differencer(**keys))
    pipe = make_pipeline(*steps, final)
    if framed := form != "array" and rng.random() < 0.5:
        pipe.set_output(transform="pandas")
    stock = any(isinstance(step, STOCK) for step in steps)
    must_fit = plain and (not stock or (isinstance(final, Ridge) and (framed or form == "array")))
    return Case(pipe, data, form, must_fit)


@pytest.mark.filterwarnings("ignore:The model was fitted on rows with an index")
@pytest.mark.parametrize("seed", range(N_CASES))
def test_refused_or_right(seed):
    case = generate(seed)
    data, later = case.data, case.data[case.data.day >= CUT]
    try:
        model = case.fit(data)
    except ValueError as error:
        assert not case.must_fit and FIX.search(str(error)), error
        return
    predicted = np.asarray(model.predict(case.later(data)))
    assert np.isfinite(predicted).all()

    changed = data.assign(y=data.y.where(data.day < CHANGED, 1.5 * data.y))
    before = (later.day <= CHANGED).to_numpy()
    assert_allclose(np.asarray(model.predict(case.later(changed)))[before], predicted[before])

    if data["id"].nunique() > 1:
        # A stock scaler learns from all the series, so only their later rows may change.
        pooled = "Scaler()" in repr(case.pipe).replace("ArcsinScaler", "")
        kept = (data["id"] == "a") | (pooled & (data.day < CUT))
        changed, own = data.assign(y=data.y.where(kept, 7 - data.y)), (later["id"] == "a").values
        one, other = (
            np.asarray(m[:-1].transform(case.later(d)))[own]
            for m, d in [(model, data), (case.fit(changed), changed)]
        )
        pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other))

    for name, step in case.pipe.steps[:-1]:
        if isinstance(step, STOCK):
            continue  # Most models give the same forecast in any units.
        try:
            without = case.fit(data, clone(case.pipe).set_params(**{name: "passthrough"}))
        except (ValueError, TypeError):
            continue  # The step is what makes the pipeline valid.
        assert np.abs(np.asarray(without.predict(case.later(data))) - predicted).max() > 1e-9, name
