"""Which engine runs a pipeline, and what it asks of the data."""

from typing import Any, Protocol

from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.utils import get_tags

from skts.base import BaseForecaster, Runner
from skts.base.members import Members
from skts.base.steps import flatten, nested
from skts.clock.keys import TARGET, key_names
from skts.hints import Freq, SeriesId
from skts.history import Data, Needs, Panel
from skts.pipeline.covariate_engine import CovariateEngine
from skts.pipeline.encoding import Encoder
from skts.pipeline.joint_engine import JointEngine
from skts.pipeline.lag_engine import LagEngine
from skts.pipeline.level_effects import EffectEngine, Inner, first_filter
from skts.pipeline.member_engine import MemberEngine
from skts.pipeline.parts import Parts, mentions
from skts.pipeline.regressors import booster
from skts.preprocessing.lags import LagFeaturizer
from skts.validation import check_choice, check_flag, check_int, warn


class Settings(Protocol):
    """The parameters of ``PipelineForecaster`` that decide its engine."""

    estimator: Any
    covariates: Any
    past_covariates: Any
    strategy: str
    max_horizon: int | None
    scale_by_origin: bool
    series_id: SeriesId
    missing_rows: str
    freq: Freq


def make_engine(
    model: Settings, parts: Parts, data: Data
) -> Inner | CovariateEngine | EffectEngine | Members:
    """The unfitted engine. A setting that would have no effect is refused."""
    check_choice("strategy", model.strategy, ("recursive", "direct"))
    check_flag("scale_by_origin", model.scale_by_origin)
    direct, past, last = model.strategy == "direct", list(needs_of(model).past), parts.final[1]
    if direct or model.max_horizon is not None:
        check_int("max_horizon, which strategy='direct' needs,", model.max_horizon)
    readers = [model.covariates, parts.table, None if isinstance(last, BaseForecaster) else last]
    ids = data.ids.names if isinstance(data, Panel) else []
    keys = [key for key in ids if mentions(readers, [key])]
    if (
        ids
        and not (keys or parts.lags or isinstance(last, BaseForecaster))
        and model.covariates is None
    ):
        keys = _keys_without_lags(parts, ids)
    encoder = Encoder.of(model.covariates, data, past if parts.lags else [], keys)
    if not parts.table and model.covariates is None and not (keys and mentions(last, keys)):
        encoder.dtypes = {k: v for k, v in encoder.dtypes.items() if k not in keys}  # Categories.

    def with_effects(engine: Inner) -> Inner | EffectEngine:
        known = Encoder.of(model.covariates, data, past, keys)
        if first_filter(parts.series) is None or not (known.known or model.covariates is not None):
            return engine
        return EffectEngine(engine, known)

    if parts.lags and TARGET in ids:
        return with_effects(JointEngine(encoder, model.max_horizon if direct else None))
    if parts.lags:
        lagged = [name for name in past if name in data.layout.names]  # y itself is left out of X.
        return with_effects(LagEngine(encoder, lagged, model.max_horizon if direct else None))
    if past and (model.past_covariates is not None or model.covariates is not None):
        raise ValueError(
            "past_covariates are lagged, so they and covariates belong on the "
            "PipelineForecaster whose pipeline has the LagFeaturizer."
        )
    if direct or model.scale_by_origin:
        setting = "strategy='direct'" if direct else "scale_by_origin"
        raise ValueError(
            f"{setting} acts on a lag table, and this pipeline has no LagFeaturizer. Leave it at "
            "its default."
        )
    if not isinstance(last, BaseForecaster):
        if TARGET in ids:
            raise ValueError("With series_id and no lags, fit a pipeline to each target alone.")
        return CovariateEngine(encoder)
    own_keys = key_names(Runner(last).needs.series_id)
    if Runner(last).needs.totals is not None or (own_keys and own_keys != list(ids)):
        raise ValueError(
            f"The {type(last).__name__} inside has a series_id, by which it reads other series "
            "than the pipeline does. Put the pipeline inside it, or set series_id only once."
        )
    if isinstance(data, Panel) and not own_keys:
        return Members()
    return with_effects(MemberEngine(parts, encoder))


def _keys_without_lags(parts: Parts, ids: list[Any]) -> list[Any]:
    """With no lags, only the id tells the series apart, so a model that can read it gets it."""
    first = [*parts.table, parts.final][0][1]
    if isinstance(first, HistGradientBoostingRegressor) or booster(first) == "lightgbm":
        return ids
    selections = [part[2] for step in nested(first) for part in getattr(step, "transformers", ())]
    if any(map(callable, selections)):
        warn(
            f"The series id {ids} reaches only a step that names it, so a column selector will "
            "not find it. If the model needs it, list it in the ColumnTransformer by name."
        )
    return []


def needs_of(model: Settings) -> Needs:
    """How to read the data. The parameters may still be invalid."""
    steps, past = [step for _, step in flatten(model.estimator)], model.past_covariates
    if steps and isinstance(steps[-1], BaseForecaster):
        needs = Runner(steps[-1]).needs
    else:
        lagged = any(isinstance(step, LagFeaturizer) for step in steps)
        encodes = len(steps) > 1 and not isinstance(steps[-2], LagFeaturizer)
        needs = Needs(
            covariates=True,
            categories=True,
            text=encodes or "catboost" in map(booster, steps),
            missing_covariates=not lagged and _takes_missing(steps),
            hole_covariates=lagged,
        )
    if model.covariates is not None:
        needs = needs._replace(
            covariates=True, categories=True, text=True, missing_covariates=False
        )
    if model.strategy == "direct":
        needs = needs._replace(max_horizon=model.max_horizon)
    if past is not None:
        needs = needs._replace(
            past=(past,) if isinstance(past, str) else tuple(dict.fromkeys(past))
        )
    freq, series_id = (_first_set(name, [model, *steps]) for name in ("freq", "series_id"))
    series_id = needs.series_id if series_id is None else series_id
    rows = needs.missing_rows if model.missing_rows == "unknown" else model.missing_rows
    return needs._replace(freq=freq, series_id=series_id, missing_rows=rows)


def _first_set(name: str, estimators: list[Any]) -> Any:
    given = (getattr(estimator, name, None) for estimator in estimators)
    return next((value for value in given if value is not None), None)


def _takes_missing(steps: list[object]) -> bool:
    """Whether the steps impute missing covariates, or accept them."""
    if any(isinstance(part, SimpleImputer | KNNImputer) for step in steps for part in nested(step)):
        return True
    return any(
        hasattr(last, "__sklearn_tags__") and get_tags(last).input_tags.allow_nan
        for last in steps[-1:]
    )
