"""From users' rows to a fitted model: fitting, updating, and placing later rows."""

from collections.abc import Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from skts.arrays import NEVER
from skts.base.recipe import Recipe, recipe_of
from skts.base.runner import Runner
from skts.base.steps import check_steps_have_effect
from skts.clock import Rows, read_keyed_rows
from skts.clock.keys import in_series
from skts.hints import TableLike
from skts.history import Batch, History, Panel, Record
from skts.history.copies import check_untransformed, is_lag_table
from skts.history.table import read_observations
from skts.validation import all_or_nothing, check_length


def growth_stage(lengths: np.ndarray) -> np.ndarray:
    """A series that joined after ``fit`` is fitted again when its length passes a power of 1.5."""
    return np.log(np.maximum(lengths, 1)) // np.log(1.5)


def has_no_rows(X: TableLike, y: TableLike) -> bool:
    return all(isinstance(x, Sized) and not len(x) for x in (y, y if X is None else X))


class Fitting(Runner[Any]):
    """Fits and updates a model, and keeps its ``Record``."""

    @property
    def record(self) -> Record:
        """The model's data and state. Raises if it is not fitted."""
        return self.model._fitted_record()

    # Fitting and updating.

    def fit_rows(self, X: TableLike, y: TableLike, sample_weight: TableLike) -> None:
        with all_or_nothing(self.model):
            if not self.fit_recipe(recipe_of(X, y), y, sample_weight is not None):
                if X is not None:  # The check reads the call stack, which is slow.
                    check_steps_have_effect(self.model, X, y)
                self.fit_history(*History.of_rows(self.model, X, y, self.needs, sample_weight))

    def fit_recipe(self, recipe: Recipe | None, y: TableLike, has_params: bool) -> bool:
        """Fit the steps and a clone to ``y``, and show that clone's fitted attributes.

        Returns False if no steps are meant for ``y``: those after a LagFeaturizer act on its table.
        """
        if recipe is None:
            return False
        pipeline = recipe.forecaster(self.model)
        history, data = History.of_rows(pipeline, recipe.source, y, Runner(pipeline).needs)
        if is_lag_table(data):
            return False
        if has_params:
            raise ValueError("To pass weights or fit parameters, use one PipelineForecaster only.")
        check_untransformed(data)
        Fitting(pipeline).fit_history(history, data)
        own, parameters = vars(self.model), self.model.get_params(deep=False)
        for name in [n for n in own if n.endswith("_") or n in ("_record", "_trained_on")]:
            del own[name]
        if hasattr(pipeline, "estimator_"):
            own |= {k: v for k, v in vars(pipeline.estimator_[-1]).items() if k not in parameters}
        if hasattr(pipeline, "effects_") and not hasattr(type(self.model), "effects_"):
            own["effects_"] = pipeline.effects_
        own.update(_pipeline=pipeline, n_features_in_=pipeline.n_features_in_)
        return True

    def fit_history(self, history: History, data: Panel) -> None:
        """Fit to ``data``, which is all of the history or the part before a cutoff."""
        record, data, training = Record.of_training(history, data, needs := self.needs)
        state = self.fit(record.view(training))
        if training is not data:
            state = self.advance(None, record.view(data))
        record.fitted_end = record.observed_end
        vars(self.model).update(_record=record.after(data, state), _max_horizon=needs.max_horizon)
        for name in "_n_fitted", "_trained_on", "_pipeline":
            vars(self.model).pop(name, None)

    def update_rows(self, X: TableLike, y: TableLike) -> None:
        old = self.record
        if has_no_rows(X, y):
            return
        record, batch = self.read_update(X, y)
        # New rows continue from the state. A new or revised series is run again from its start.
        record, continued, restarted = record.updated(batch)
        if len(continued):
            record = record.after(
                continued, self.advance(old.state_of(continued), record.view(continued))
            )
        runner, changed = self, {}
        if restarted is not None and len(restarted):
            runner = self.with_new_series(old, restarted)
            runner.check_warmups(record, restarted.series, restarted.lengths)
            record = record.after(restarted, runner.advance(None, record.view(restarted)))
        if len(record.first) > (n_fitted := min(self.model._n_fitted, len(old.first))):
            runner, record = runner.refit_grown(old, record, n_fitted)
            changed["_n_fitted"] = n_fitted
        vars(self.model).update(vars(runner.model), **changed, _record=record)
        vars(self.model).pop("_trained_on", None)

    def refit_grown(self, old: Record, record: Record, n_fitted: int) -> tuple[Self, Record]:
        """Fit again to each series that joined after ``fit``, if it has grown enough since its fit.

        Otherwise its parameters would always be those estimated from its first few values.
        """
        joined, grown = slice(n_fitted, len(old.first)), np.zeros(len(record.first), bool)
        before, after = (growth_stage((x.observed_end - x.first)[joined]) for x in (old, record))
        grown[joined] = after > before
        if grown.any():
            with suppress(ValueError):  # Then the earlier fit stays, as for any other series.
                runner = type(self)(self.with_series(data := record.data(grown)))
                runner.check_warmups(record, data.series, data.lengths)
                return runner, record.after(data, runner.advance(None, data))
        return self, record

    def with_new_series(self, record: Record, data: Panel) -> Self:
        """This model, or a copy that also serves the series of ``data`` that the record lacks."""
        unknown = np.append(record.first, NEVER).take(data.series, mode="clip") == NEVER
        return type(self)(self.with_series(data.only(unknown))) if unknown.any() else self

    def check_warmups(self, record: Record, series: np.ndarray, lengths: np.ndarray) -> None:
        if (short := lengths < self.warmups(series)).any():
            row = short.argmax()
            where = in_series(record.history.clock.ids, series[row])
            check_length(self.model, lengths[row], self.warmups(series)[row], where=where)

    # Reading later rows.

    def fitted_keys(self) -> Any:
        """The ``series_id`` that the model was fitted with."""
        ids = self.record.history.clock.ids
        return None if ids is None else list(ids.names) if ids.nlevels > 1 else ids.name

    def place(self, record: Record, rows: Rows, y: np.ndarray | None, *, new: bool) -> Batch:
        table = record.history.columns.read(self.model, rows, record.covariates.optional)
        return record.history.place(rows, y, table, new=new)

    def read_update(self, X: TableLike, y: TableLike) -> tuple[Record, Batch]:
        """Place new observations. The record's clock has any new ids among them."""
        record, (rows, values) = self.record, read_observations(X, y, self.fitted_keys())
        if (clock := record.history.clock.with_new_ids(rows)) is not record.history.clock:
            record = replace(record, history=replace(record.history, clock=clock))
        return record, record.history.timely(self.place(record, rows, values, new=True))

    def read(self, record: Record, X: TableLike, y: TableLike, *, new: bool) -> Batch:
        """Place later rows; ``y`` counts as observations only if they are ``new``."""
        keys = self.fitted_keys()
        if y is None:
            return self.place(record, read_keyed_rows(X, None, keys), None, new=new)
        return self.place(record, *read_observations(X, y, keys, keep_blank=not new), new=new)
