"""The public estimator."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from skts.base import BaseForecaster
from skts.compose.members import Members
from skts.compose.pipeline.encoding import Encoder
from skts.compose.pipeline.lag_engine import LagEngine
from skts.compose.pipeline.member_engine import MemberEngine
from skts.compose.pipeline.parts import flatten, split
from skts.distributions import Distribution
from skts.history import Needs, Panel
from skts.preprocessing.lags import LagFeaturizer
from skts.validation import TooShortError, check_choice, check_int, check_length


class _WeightsIfRegressor:
    """Hides ``sample_weight`` where the last step is a forecaster, since tools look for it."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self.fit = fit

    def __get__(self, model: Any, owner: type) -> Any:
        weighs = model is None or model._member is None
        return (self.fit if weighs else BaseForecaster.fit).__get__(model, owner)


class PipelineForecaster(BaseForecaster):
    """Run a stock ``Pipeline`` on the series, and forecast many steps in the series' own units.

    Steps before the ``LagFeaturizer`` transform the series, and are undone on the way out. Later
    steps and the regressor see the lag table with the covariates joined on. If the last step is a
    forecaster, all earlier steps transform the series.

    Parameters
    ----------
    estimator : Pipeline or forecaster
        What to run. Nested pipelines are flattened.
    covariates : transformer, optional
        Applied to the covariates, as a frame indexed by time, such as a ``CalendarFeaturizer``.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin. They are lagged like the series.
    strategy : {"recursive", "direct"}, default="recursive"
        Feed each forecast back as a lag, or fit a model for each step ahead.
    max_horizon : int, optional
        For ``"direct"``, the furthest step.
    series_id : str or list of str, optional
        The columns that name each row's series. One regressor then learns from all the series,
        and the series steps are fitted to each. A forecaster is fitted to each.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    estimator_ : Pipeline or forecaster
        The fitted steps, to inspect. For many series it has no series steps.
    regressors_ : list
        The fitted regressor; for ``"direct"``, one for each step unless one serves all.
    table_columns_ : list of str
        The columns of the lag table.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.pipeline import make_pipeline
    >>> from skts import Differencer, LagFeaturizer, PipelineForecaster
    >>> pipe = make_pipeline(Differencer(), LagFeaturizer(2), Ridge())
    >>> PipelineForecaster(pipe).fit(None, range(0, 20, 2)).forecast(2).tolist()
    [20.0, 22.0]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        covariates: Any = None,
        past_covariates: Sequence[Any] | None = None,
        strategy: str = "recursive",
        max_horizon: int | None = None,
        series_id: Any = None,
        missing_rows: str = "unknown",
        freq: Any = None,
    ) -> None:
        self.estimator = estimator
        self.covariates = covariates
        self.past_covariates = past_covariates
        self.strategy = strategy
        self.max_horizon = max_horizon
        self.series_id = series_id
        self.missing_rows = missing_rows
        self.freq = freq

    @_WeightsIfRegressor
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the pipeline to a series.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates. A column that is ``y`` is left out.
        y : Series or array of shape (n_rows,)
            The series. NaN marks a missing value.
        sample_weight : array of shape (n_rows,), optional
            The weight of each row as a target, for a regressor that takes weights.

        Returns
        -------
        self
        """
        return self._fit_rows(X, y, sample_weight)

    def _fit(self, data: Any) -> Any:
        check_choice("strategy", self.strategy, ("recursive", "direct"))
        direct = self.strategy == "direct"
        if direct or self.max_horizon is not None:
            check_int("max_horizon, which strategy='direct' needs,", self.max_horizon)
        parts, past = split(self.estimator), list(self._needs.past)
        encoder = Encoder(self.covariates, data.layout, past if parts.lags else [])
        self._engine: Any
        if parts.lags:
            self._engine = LagEngine(parts, encoder, past, self.max_horizon if direct else None)
        elif past and (self.past_covariates is not None or self.covariates is not None):
            raise ValueError(
                "past_covariates are lagged, so they and covariates belong on the "
                "PipelineForecaster whose pipeline has the LagFeaturizer."
            )
        elif isinstance(data, Panel):
            self._engine = Members()
            state = self._engine.fit([clone(self).set_params(series_id=None)], data)
            self._n_warmup = self._engine.n_warmup
            return state
        else:
            self._engine = MemberEngine(parts, encoder)
        state = self._engine.fit(parts, data, partial(self._check_lengths, data))
        self._n_warmup = self._engine.n_warmup
        return state

    def _check_lengths(self, data: Any, least: int, to_train: int) -> None:
        """Each series needs ``least`` steps to be forecast, and one needs more to train on."""
        lengths = data.bounds[1:] - data.bounds[:-1]
        check_length(self, lengths.max(), least + to_train, "use fewer lags and differences")
        if lengths.min() < least:
            short = data.ids[data.series[lengths < least]]
            raise TooShortError(
                f"Each series needs at least {least} observations, but {len(short)} have fewer, "
                f"such as {short[:5].tolist()}. Drop them, or use fewer lags and differences.",
                least,
            )

    def _advance(self, state: Any, data: Any) -> Any:
        return self._engine.advance(state, data)

    def _forecast(self, state: Any, data: Any, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self._engine.forecast(state, data, origins, horizon)

    def _distribution(
        self, state: Any, data: Any, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return self._engine.distribution(state, data, origins, horizon)

    def _with_series(self, data: Panel) -> Self:
        if not isinstance(self._engine, Members):
            return super()._with_series(data)
        model = copy(self)
        model._engine = self._engine.with_series([clone(self).set_params(series_id=None)], data)
        model._n_warmup = model._engine.n_warmup
        return model

    @property
    def estimator_(self) -> Any:
        engine, parts = self._engine, split(self.estimator)
        if isinstance(engine, Members):
            raise AttributeError("Each series has its own model; PerSeriesForecaster shows them.")
        groups = engine.steps.groups if self.series_id is None else []
        steps = list(groups[0].steps) if groups else []
        if parts.lags:
            return Pipeline([*steps, (parts.lags[0][0], engine.lags), *engine.models[0].steps])
        lone = not isinstance(self.estimator, Pipeline)
        return engine.member if lone else Pipeline([*steps, (parts.final[0], engine.member)])

    @property
    def regressors_(self) -> list[Any]:
        return [model.regressor for model in self._engine.models]

    @property
    def table_columns_(self) -> list[str]:
        return list(self._engine.names)

    # What the base class asks of a model follows from the last step.

    @property
    def _member(self) -> Any:
        """The last step, if it is a forecaster."""
        steps = flatten(self.estimator)
        return steps[-1][1] if steps and isinstance(steps[-1][1], BaseForecaster) else None

    @property
    def _has_intervals(self) -> bool:
        return self._member is not None and self._member._has_intervals

    @property
    def _needs(self) -> Needs:
        steps, past = [step for _, step in flatten(self.estimator)], self.past_covariates
        given = (getattr(step, "freq", None) for step in steps)
        freq = next((freq for freq in (self.freq, *given) if freq is not None), None)
        if self._member is None:
            transforms_table = bool(steps) and not isinstance(steps[-2:][0], LagFeaturizer)
            needs = Needs(
                covariates=True, categories=True, text=transforms_table, gap_covariates=True
            )
        else:
            needs = self._member._needs
        if self.covariates is not None:
            needs = needs._replace(
                covariates=True, categories=True, text=True, missing_covariates=False
            )
        if past is not None:
            needs = needs._replace(
                past=(past,) if isinstance(past, str) else tuple(dict.fromkeys(past))
            )
        return needs._replace(freq=freq, series_id=self.series_id, missing_rows=self.missing_rows)

    def __sklearn_tags__(self) -> Tags:
        tags, steps = super().__sklearn_tags__(), [step for _, step in flatten(self.estimator)]
        if steps and hasattr(steps[-1], "__sklearn_tags__") and is_regressor(steps[-1]):
            # Differencing data that is no series only adds noise.
            differences = any(hasattr(step, "transform_after") for step in steps)
            poor = get_tags(steps[-1]).regressor_tags.poor_score
            tags.regressor_tags.poor_score = differences or poor
        return tags
