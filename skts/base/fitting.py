"""From users' rows to a fitted model: fitting, updating, and placing later rows."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from skts.arrays import NEVER
from skts.base.model import Model
from skts.base.recipe import Recipe, recipe_of
from skts.clock import Rows, read_keyed_rows
from skts.clock.keys import in_series, require
from skts.history import Batch, Data, History, Panel, Record
from skts.history.copies import check_untransformed, is_lag_table
from skts.history.covariates import check_numeric
from skts.history.table import read_observations
from skts.validation import all_or_nothing, check_length

_GROWTH = 1.5
"""A series that joined after ``fit`` is fitted again when its length passes a power of this."""


class Fitting(Model):
    """Fits and updates a ``Model``, and keeps its ``Record``."""

    _n_fitted = NEVER
    """The number of series before ``update`` brought others."""
    _max_horizon: int | None = None
    _pipeline: Any = None
    """After series steps in a bare ``Pipeline``, the ``PipelineForecaster`` that answers."""

    @cached_property
    def _record(self) -> Record:
        """``fit`` sets this. A member of another forecaster makes it only if it is used alone."""
        if "_trained_on" not in vars(self):
            raise AttributeError("Each series has its own model; PerSeriesForecaster shows them.")
        data, state = self._trained_on
        record = Record.of_member(Panel.of(data), self._needs)
        return record.after(record.data(), state)

    def __sklearn_is_fitted__(self) -> bool:
        return any(name in vars(self) for name in ("_record", "_trained_on", "_pipeline"))

    def _fitted_record(self) -> Record:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._record

    # Fitting and updating.

    def _fit_rows(self, X: Any, y: Any, sample_weight: Any) -> Self:
        with all_or_nothing(self):
            if not self._fit_recipe(recipe_of(X, y), y, sample_weight is not None):
                self._fit_history(*History.of_rows(self, X, y, self._needs, sample_weight))
        return self

    def _fit_recipe(self, recipe: Recipe | None, y: Any, has_params: bool) -> bool:
        """Fit the steps and a clone to ``y``, and show that clone's fitted attributes.

        Returns False if no steps are meant for ``y``: those after a LagFeaturizer act on its table.
        """
        if recipe is None:
            return False
        pipeline = recipe.forecaster(self)
        history, data = History.of_rows(pipeline, recipe.source, y, pipeline._needs)
        if is_lag_table(data):
            return False
        if has_params:
            raise ValueError("To pass weights or fit parameters, use one PipelineForecaster only.")
        check_untransformed(data)
        pipeline._fit_history(history, data)
        own, parameters = self.__dict__, self.get_params(deep=False)
        for name in [n for n in own if n.endswith("_") or n in ("_record", "_trained_on")]:
            del own[name]
        if hasattr(pipeline, "estimator_"):
            own |= {k: v for k, v in vars(pipeline.estimator_[-1]).items() if k not in parameters}
        if hasattr(pipeline, "effects_") and not hasattr(type(self), "effects_"):
            self.effects_ = pipeline.effects_
        self._pipeline, self.n_features_in_ = pipeline, pipeline.n_features_in_
        return True

    def _fit_history(self, history: History, data: Panel) -> None:
        """Fit to ``data``, which is all of the history or the part before a cutoff."""
        record, data, training = Record.of_training(history, data, needs := self._needs)
        state = self._fit(record.view(training))
        if training is not data:
            state = self._advance(None, record.view(data))
        self._record, self._max_horizon = record.after(data, state), needs.max_horizon
        for name in "_n_fitted", "_trained_on", "_pipeline":
            self.__dict__.pop(name, None)

    def _fit_member(self, data: Data) -> Any:
        """Fit to another forecaster's arrays, and return the state at the last observed value."""
        data = self._own_columns(data)
        for name in data.layout.categories:
            check_numeric(self._needs, name)
        self.n_features_in_, observed = len(data.layout.names), data
        if not data.ends_are_observed:
            panel = Panel.of(data)
            first, observed_end = panel.observed_extent()
            require(first < NEVER, None, "has no observed values: all are NaN.")
            observed = panel.between(first, observed_end)
            observed = observed if data is panel else observed.segment(0)
        self.__dict__.pop("_record", None)
        self._trained_on = data, self._fit(observed)
        return self._trained_on[1]

    def _own_columns(self, data: Any) -> Any:
        """``data`` without the covariates that this model does not read.

        Those include another model's past covariates, which this one would take as known ahead.
        """
        if not data.X.shape[1]:
            return data
        needs, layout = self._needs, data.layout
        unread = set(layout.past) - set(needs.past)
        if needs.covariates and not unread:
            return data
        kept = [
            at for at, name in enumerate(layout.names) if needs.covariates and name not in unread
        ]
        layout = layout.keeping([layout.names[at] for at in kept])
        return replace(data, X=data.X[:, kept], layout=layout)

    def _update_rows(self, X: Any, y: Any) -> None:
        old = self._fitted_record()
        rows, values = read_observations(X, y, self._fitted_keys())
        # New rows continue from the state. A new or revised series is run again from its start.
        record, clock = old, old.history.clock.with_new_ids(rows)
        if clock is not old.history.clock:
            record = replace(old, history=replace(old.history, clock=clock))
        record, continued, restarted = record.updated(self._place(record, rows, values, new=True))
        if len(continued):
            record = record.after(
                continued, self._advance(old.state_of(continued), record.view(continued))
            )
        model = self
        if restarted is not None and len(restarted):
            model = self._with_new_series(old, restarted)
            model._check_warmups(record, restarted.series, restarted.lengths)
            record = record.after(restarted, model._advance(None, record.view(restarted)))
        if len(record.first) > (n_fitted := min(self._n_fitted, len(old.first))):
            model, record = model._refit_grown(old, record, n_fitted)
            model._n_fitted = n_fitted
        self.__dict__.update(vars(model), _record=record)
        self.__dict__.pop("_trained_on", None)

    def _refit_grown(self, old: Record, record: Record, n_fitted: int) -> tuple[Self, Record]:
        """Fit again to each series that joined after ``fit``, if it has grown enough since its fit.

        Otherwise its parameters would always be those estimated from its first few values.
        """
        joined, grown = slice(n_fitted, len(old.first)), np.zeros(len(record.first), bool)
        lengths = [
            np.maximum((each.observed_end - each.first)[joined], 1) for each in (old, record)
        ]
        before, after = np.log(lengths) // np.log(_GROWTH)
        grown[joined] = after > before
        if grown.any():
            with suppress(ValueError):  # Then the earlier fit stays, as for any other series.
                model = self._with_series(data := record.data(grown))
                model._check_warmups(record, data.series, data.lengths)
                return model, record.after(data, model._advance(None, data))
        return self, record

    def _with_new_series(self, record: Record, data: Panel) -> Self:
        """This model, or a copy that also serves the series of ``data`` that the record lacks."""
        unknown = np.append(record.first, NEVER).take(data.series, mode="clip") == NEVER
        return self._with_series(data.only(unknown)) if unknown.any() else self

    def _check_warmups(self, record: Record, series: np.ndarray, lengths: np.ndarray) -> None:
        if (short := lengths < self._warmups(series)).any():
            row = short.argmax()
            where = in_series(record.history.clock.ids, series[row])
            check_length(self, lengths[row], self._warmups(series)[row], where=where)

    # Reading later rows.

    def _fitted_keys(self) -> Any:
        """The ``series_id`` that the model was fitted with."""
        ids = self._fitted_record().history.clock.ids
        return None if ids is None else list(ids.names) if ids.nlevels > 1 else ids.name

    def _place(self, record: Record, rows: Rows, y: np.ndarray | None, *, new: bool) -> Batch:
        table = record.history.columns.read(self, rows, record.covariates.optional)
        return record.history.place(rows, y, table, new=new)

    def _read(self, record: Record, X: Any, y: Any, *, new: bool) -> Batch:
        """Place later rows; ``y`` counts as observations only if they are ``new``."""
        keys = self._fitted_keys()
        if y is None:
            return self._place(record, read_keyed_rows(X, None, keys), None, new=new)
        return self._place(record, *read_observations(X, y, keys, keep_blank=not new), new=new)
