"""Several targets, at the edge of the core.

A ``y`` of several columns becomes many series, whose last key is the target. A copy of the model
that has this key does the work. Each call's rows are repeated for each target on the way in, and
its results get a column for each on the way out.
"""

from collections.abc import Callable, Sized
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score

from skts.arrays import extent
from skts.base.coupling import FEWEST_COUPLED, coupled
from skts.base.director import Director
from skts.base.model import ForecastModel
from skts.base.recipe import recipe_of, source_of
from skts.base.results import asked_levels, index_of
from skts.base.runner import Runner
from skts.clock import Rows, key_names, read_keyed_rows
from skts.clock.keys import TARGET
from skts.clock.rows import to_pandas, without_empty_rows
from skts.estimator import quick_clone, unwrap_search
from skts.hints import TableLike
from skts.history.record import Request
from skts.validation import as_floats, as_list, check_int, read_seed, read_weight

_signature = cache(signature)


def has_targets(y: object) -> bool:
    """Whether ``y`` has several columns."""
    shape = np.shape(y[0]) if isinstance(y, list | tuple) and y else getattr(y, "shape", ())[1:]
    return len(shape) == 1 and shape[0] > 1


def read_targets(y: TableLike, names: pd.Index | None = None) -> pd.DataFrame:
    """``y`` as a frame of floats; given ``names``, with those columns in that order."""
    is_named = isinstance(frame := to_pandas(y), pd.DataFrame)
    frame = frame if is_named else pd.DataFrame(frame)
    if frame.columns.has_duplicates or frame.columns.nlevels > 1:
        raise ValueError(f"Each target needs one name of its own; got {frame.columns.tolist()}.")
    if names is not None and not frame.columns.equals(names):
        if frame.shape[1] != len(names) or (is_named and set(frame.columns) != set(names)):
            found = frame.columns.tolist() if is_named else f"{frame.shape[1]} column(s)"
            raise ValueError(
                f"The targets are {names.tolist()}, but these values have {found}. Give a column "
                "for each target, with NaN for what is not known."
            )
        frame = frame[names] if is_named else frame.set_axis(names, axis=1)
    if (given := frame.to_numpy()).dtype == np.float64 and not np.isinf(given).any():
        return frame
    values = [as_floats(column, f"The target {name!r}") for name, column in frame.items()]
    return pd.DataFrame(np.transpose(values), frame.index, frame.columns)


def with_target_key(estimator: BaseEstimator) -> Any:
    """An unfitted copy of a forecaster, or of a search over one, whose last key is the target."""
    # It is built on this package, and so cannot be imported before it is needed.
    per_series = import_module("skts.compose.per_series").PerSeriesForecaster
    if not isinstance(unwrap_search(estimator), ForecastModel):
        return estimator  # Whoever runs it says that it is no forecaster.
    parts = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params().items()}
    models = {path: Runner(own) for path, own in parts.items() if isinstance(own, ForecastModel)}
    keys = [key for own in models.values() for key in key_names(own.needs.series_id)]
    keys = [key for key in dict.fromkeys(keys) if key != TARGET]
    changes: dict[str, list] = {}
    apart: list[str] = []
    for path, own in sorted(models.items()):
        if path.startswith(tuple(apart)):
            continue
        apart += [path] * isinstance(own.model, per_series)  # Its members see one series each.
        if own.reads_targets or (
            own.needs.series_id is not None and hasattr(own.model, "series_id")
        ):
            changes[f"{path}series_id"] = [*keys, TARGET]
        if own.needs.totals is not None:  # No total adds up different targets.
            changes[f"{path}levels"] = [[*level, TARGET] for level in parts[path].levels]
    model = quick_clone(estimator).set_params(**changes)
    return model if changes else per_series(model, [TARGET])


@dataclass
class Targets:
    """The targets' names, and the model that has them as a key."""

    names: pd.Index
    model: Any
    keys: list[Any]
    """The user's own."""
    has_steps: bool = False
    """Whether the model runs the steps before it in a bare ``Pipeline``."""

    @classmethod
    def of(cls, estimator: BaseEstimator, y: TableLike) -> "Targets":
        """With an unfitted model."""
        model = with_target_key(estimator)
        keys = key_names(Runner(unwrap_search(model)).needs.series_id)
        return cls(read_targets(y).columns, model, keys[:-1])

    @classmethod
    def fit(cls, model: BaseEstimator, X: TableLike, y: TableLike, weight: TableLike) -> "Targets":
        """With a fitted copy of ``model``."""
        recipe = recipe_of(X, y)
        if recipe and not any(getattr(step, "reads_only_the_past", 0) for step in recipe.steps):
            own = replace(cls.of(recipe.forecaster(model), y), has_steps=True)
        else:
            own = cls.of(model, y)
        rows, values, weight = own.stack(X, y, weight)
        if (is_empty := np.isnan(values).reshape(len(own.names), -1).all(axis=1)).any():
            raise ValueError(f"The target {own.names[is_empty][0]!r} has no observed values.")
        Director(own.model).fit_rows(rows, values, weight)
        return own

    def updated(self, X: TableLike, y: TableLike) -> "Targets":
        """With a model that has taken in these observations."""
        if isinstance(y, Sized) and not len(y):
            return self
        rows, values, _ = self.stack(X, y)
        return replace(self, model=copy(self.model).update(rows, self._with_stored(rows, values)))

    def _with_stored(self, rows: Rows, values: np.ndarray) -> np.ndarray:
        """NaN keeps a stored value, so that one target's late figure erases no other's."""
        if not np.isnan(values).any():
            return values
        director = Director(self.model)
        record, old = director.record, director.record.history
        grown = replace(record, history=replace(old, clock=old.clock.with_new_ids(rows)))
        series, steps, _ = director.place(grown, rows, values, new=True).placed
        blank = np.flatnonzero(np.isnan(values) & (series < len(old.clock.ends)))
        blank = blank[steps[blank] < old.clock.ends[series[blank]]]
        stored = old.read(*extent(series[blank], steps[blank], len(old.clock.ends)))
        values = values.copy()
        values[blank] = stored.y[stored.rows_at(series[blank], steps[blank])]
        return values

    def shown(self, model: BaseEstimator) -> dict[str, Any]:
        """The fitted attributes that the user's model gets, so that its own properties work."""
        own = vars(self.model)
        if type(self.model) is not type(model):
            names = "n_features_in_", "feature_names_in_", "estimators_"
            return {name: getattr(self.model, name) for name in names if hasattr(self.model, name)}
        return {name: own[name] for name in own.keys() - self.model.get_params(deep=False)}

    def show_on(self, model: BaseEstimator) -> None:
        """Make this the fit of the user's model."""
        forget_fit(model)
        vars(model).update(self.shown(model), _targets=self, targets_=self.names)

    def stack(
        self, X: TableLike, y: TableLike, weight: TableLike = None, keep_blank: bool = False
    ) -> tuple[Any, Any, Any]:
        """The rows, values and weights of one target after those of another."""
        X, size, frame = source_of(X) if self.has_steps else X, len(self.names), None
        if y is not None:
            frame = read_targets(y, self.names)
            any_value = np.fmax.reduce(frame.to_numpy(), axis=1)
            y = pd.Series(any_value, y.index) if isinstance(y, pd.DataFrame) else any_value
            if not keep_blank:
                X, y, frame, weight = without_empty_rows(X, y, frame, weight)
        rows = read_keyed_rows(X, y, self.keys or None)
        again, target = np.tile(np.arange(rows.size), size), np.arange(size).repeat(rows.size)
        times, labels, table = (
            None if part is None else part.take(again, axis=0)
            for part in (rows.times, rows.labels, rows.table)
        )
        long = Rows(len(again), times, labels, table, rows.time_column, rows.text_label)
        if rows.ids is None:
            long.ids, long.series, long.shared_times = self.names.rename(TARGET), target, rows.times
            long.bounds = np.arange(size + 1) * rows.size
        else:
            keys = rows.ids.repeat(size).to_frame(index=False)
            keys[TARGET] = self.names[np.arange(len(keys)) % size]
            long.ids = pd.MultiIndex.from_frame(keys)
            long.series = rows.numbers[again] * size + target
        return (
            long,
            None if frame is None else frame.to_numpy().ravel("F"),
            None if weight is None else read_weight(weight, rows.size)[again],
        )

    def answer(self, method: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """The result of a public method."""
        call = _signature(method).bind(self.model, *args, **options)
        call.apply_defaults()
        given, name = call.arguments, method.__name__
        if name == "score":
            return self._score(*call.args[1:])
        if given.get("X") is not None or given.get("y") is not None:
            rows, y, _ = self.stack(given["X"], given.get("y"), keep_blank=name == "locate")
            y = self._with_stored(rows, y) if name == "forecast_origins" and y is not None else y
            given |= {"X": rows} if y is None else {"X": rows, "y": y}
        if given.get("history") is not None:
            columns = dict(read_targets(given["history"], self.names).items())
            given["history"] = pd.concat(columns, names=[TARGET])
        if given.get("series") is not None:
            given["series"] = self.with_targets(given["series"])
        director = Director(self.model)
        if name == "forecast" and not self.keys and given["history"] is None:
            found = director.forecast_wide(check_int("horizon", given["horizon"]), given["X"])
            return pd.DataFrame(*found, self.names)
        if name == "forecast_samples" and not (director.is_joint or director.needs.totals):
            size, rng = check_int("n_samples", given["n_samples"]), read_seed(given["random_state"])
            given |= {"n_samples": max(size, FEWEST_COUPLED), "random_state": rng}
            samples = coupled(method(*call.args, **call.kwargs), director, rng)
            return self.unstack(samples.iloc[:, :size])
        result = method(*call.args, **call.kwargs)
        if name == "forecast_origins":
            targets = self.model.series_ids_.get_level_values(TARGET)
            result = np.stack([result[targets == target] for target in self.names], axis=3)
            return result if self.keys else result[0]
        return self.unstack(result)[:, 0] if name == "locate" else self.unstack(result)

    def with_targets(self, ids: Any) -> list[tuple]:
        """The model's ids for these of the user's."""
        if not self.keys:
            raise ValueError("series= chooses among ids, and there are none. Select a column.")
        is_one = isinstance(ids, tuple) and len(self.keys) > 1 and np.isscalar(ids[0])
        ids = [
            own if isinstance(own, tuple) else [own] for own in as_list([ids] if is_one else ids)
        ]
        return [(*own, target) for own in ids for target in self.names]

    def unstack(self, result: Any) -> Any:
        """The model's result, with an axis or a column level for the targets."""
        if isinstance(result, np.ndarray):
            return result.reshape(len(self.names), -1, *result.shape[1:]).swapaxes(0, 1)
        if result.index.names[-1] == TARGET:  # A row for each series, and no times.
            return result.rename_axis(index={TARGET: "target"})
        long, columns = result.index, self.names
        at = long.names.index(TARGET)
        places = {name: place for place, name in enumerate(columns.tolist())}
        target = np.array([places[name] for name in long.levels[at].tolist()])[long.codes[at]]
        if self.keys:
            row, index = pd.factorize(rows := long.droplevel(TARGET))
            index = index.set_names(rows.names)
        else:
            row, steps = pd.factorize(long.codes[-1])
            clock, index = Director(self.model).record.history.clock, long.levels[-1].take(steps)
            following = clock.grid.span(clock.end, clock.end + len(index))
            index = following if following.equals(index) else index  # The same, but with its freq.
        values = np.full((len(index), len(columns), *result.shape[1:]), np.nan)
        values[row, target] = result.to_numpy()
        if result.ndim == 2:
            columns = pd.MultiIndex.from_product([columns, result.columns])
        return pd.DataFrame(values.reshape(len(index), -1), index, columns, copy=False)

    def _score(self, X: TableLike, y: TableLike, weight: TableLike) -> float:
        """The mean of the targets' R², as scikit-learn has it."""
        rows, values, weight = self.stack(X, y, weight)
        columns = values, self.model.predict(rows), np.ones(rows.size) if weight is None else weight
        each = np.reshape(columns, (3, len(self.names), -1)).swapaxes(0, 1)
        known = [own[:, ~np.isnan(own[0])] for own in each if not np.isnan(own[0]).all()]
        return float(np.mean([r2_score(a, b, sample_weight=w) for a, b, w in known]))


def scenario(
    model: Any, targets: Targets | None, fixed: Any, X: TableLike, coverage: float | None
) -> Any:
    """The forecast, or its interval, given the ``fixed`` values of the next steps."""
    record = Director(model := targets.model if targets else model).record
    director, name = Director(Runner(model).for_scenario()), record.history.target
    past = [own for own in record.layout.past if own not in record.layout.categories]
    names = list(targets.names) if targets else ["y" if name is None else name]
    keys = targets.keys if targets else key_names(director.fitted_keys())
    frame = _read_fixed(fixed, [*names, *past])
    if keys and X is None and not set(keys) <= set(frame.index.names):
        raise ValueError(f"Index fixed by {keys} and the time, as forecast does.")
    y = frame.reindex(columns=names) if targets else frame.reindex(columns=names)[names[0]]
    y = y.to_numpy() if y.index.equals(pd.RangeIndex(len(y))) else y
    if targets:
        rows, y, _ = targets.stack(X, y, keep_blank=True)
    else:
        rows = read_keyed_rows(X, y, keys or None)
    batch = director.read(record, rows, np.asarray(y), new=True)
    ends, series = record.history.clock.ends, np.unique(batch.placed.series)
    if (ahead := batch.placed.steps - ends[batch.placed.series]).min() < 0:
        raise ValueError("A scenario must come after the data. To revise the data, use update.")
    request = Request(series, ends[series], ahead.max() + 1, None, batch.on_missing("raise"))
    record, levels = record.with_rows(batch), asked_levels(coverage, None)
    if record.layout.past:
        # This reports any missing covariate that is known in advance, as forecast does.
        director.record.with_rows(batch._replace(y=None)).window(request)
        columns = record.history.columns.names
        table = np.tile(frame.reindex(columns=columns), (len(names), 1))
        is_past = np.array([name in past for name in columns])
        table = table if batch.table is None else np.where(is_past, table, batch.table)
        # A past covariate's free steps must reach the model as NaN, and not be carried forward.
        record = director.record.with_rows(batch._replace(table=table))
        record = replace(record, covariates=replace(record.covariates, takes_missing=True))
        request = request._replace(on_missing="ignore")
    index, order = index_of(record, request)
    values = director.checked_run(record, request, levels)[order].reshape(len(index), -1)
    if coverage is None:
        result = pd.Series(values[:, 0], index, name=name)
    else:
        result = pd.DataFrame(values, index, ["forecast", "lower", "upper"])
    return targets.unstack(result) if targets else result


def _read_fixed(fixed: Any, names: list) -> pd.DataFrame:
    advice = f"fixed must hold a value or NaN at each step for some of {names}"
    try:
        frame = pd.DataFrame(to_pandas(fixed))
    except ValueError as error:
        raise ValueError(f"{advice}, in a frame or in lists of one length.") from error
    if not len(frame := read_targets(frame)) or not set(frame) <= set(names):
        raise ValueError(f"{advice}; got {len(frame)} step(s) of {frame.columns.tolist()}.")
    return frame


def forget_fit(model: BaseEstimator) -> None:
    """Delete what an earlier fit has set. Other attributes may be scikit-learn's."""
    own = vars(model)
    names = {name for name in own if name.endswith("_")} | {"_record", "_trained_on", "_pipeline"}
    names |= {"_targets", *own["_targets"].shown(model)} if "_targets" in own else set()
    for name in names & own.keys():
        del own[name]
