"""Hand the keyword arguments of ``fit`` to the steps of the pipeline."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from skts.base.steps import flatten, paths
from skts.clock.rows import to_pandas
from skts.hints import TableLike
from skts.history import Data
from skts.pipeline.fit_options import FitOptions
from skts.pipeline.parts import Parts
from skts.validation import read_weight

_BY_ROW = ("sample_weight", "base_margin", "init_score", "baseline")
"""The fit parameters that have a value for each row."""

Params = dict[str, dict[str, Any]]


def requests(step: BaseEstimator) -> dict[str, Any]:
    """The metadata that a step's ``fit`` has asked for, by the name under which it is passed."""
    routing = step.get_metadata_routing() if hasattr(step, "get_metadata_routing") else None
    if not isinstance(routing, MetadataRequest):
        return {}
    asked = routing.fit.requests.items()
    return {
        name if alias is True else alias: name
        for name, alias in asked
        if alias is True or (isinstance(alias, str) and alias.isidentifier())
    }


def with_requests_of_steps(request: MetadataRequest, estimator: BaseEstimator) -> MetadataRequest:
    """The forecaster's own request, and whatever its steps have asked for."""
    for _, step in flatten(estimator):
        for name in requests(step):
            if request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=True)
    return request


def route(estimator: BaseEstimator, parts: Parts, params: dict[str, Any]) -> Params:
    """The parameters of each step. One with no prefix goes to its requesters, or the last step."""
    steps = dict([*parts.table, parts.final])
    routed: Params = {name: {} for name, _ in flatten(estimator)}
    prefixes = {
        f"{path}__": name
        for path, (name, _) in zip(paths(estimator), flatten(estimator))
        if name in steps
    }
    for key, value in params.items():
        if "__" not in key:
            asked = (
                {name: requests(step) for name, step in steps.items()}
                if get_config()["enable_metadata_routing"]
                else {}
            )
            requesters = {name: own[key] for name, own in asked.items() if key in own}
            for name, own_key in (requesters or {parts.final[0]: key}).items():
                routed[name][own_key] = value
        elif prefix := next((prefix for prefix in prefixes if key.startswith(prefix)), None):
            routed[prefixes[prefix]][key.removeprefix(prefix)] = value
        else:
            raise ValueError(
                f"fit got {key!r}, but there is no step {key.rpartition('__')[0]!r} after the "
                f"lags. The names of its parameters begin with one of {list(prefixes)}."
            )
    return {name: own for name, own in routed.items() if own}


def pop_by_row(routed: Params, n_rows: int) -> Params:
    """Take out the parameters that have a value for each row of ``y``."""
    by_row: Params = {}
    for name, own in routed.items():
        for key in set(_BY_ROW) & set(own):
            if (values := own.pop(key)) is None:
                continue
            if np.shape(values)[:1] != (n_rows,):
                raise ValueError(f"{key} must have one value for each of the {n_rows} rows.")
            by_row.setdefault(name, {})[key] = np.asarray(values)
    return by_row


def in_data_order(data: Data, options: FitOptions, last: str) -> tuple[Data, FitOptions]:
    """Swap the row numbers, which came as weights, for the weights of the step ``last``."""
    if not options.by_row or data.weight is None:
        return data, options
    numbers = np.nan_to_num(data.weight, nan=1).astype(np.intp) - 1
    by_row = {name: dict(own) for name, own in options.by_row.items()}
    weight = by_row.get(last, {}).pop("sample_weight", None)
    weight = None if weight is None else read_weight(weight, len(weight))[numbers]
    return replace(data, weight=weight), replace(options, by_row=by_row, row_numbers=numbers)


def pop_validation_rows(params: dict[str, Any], X: TableLike) -> tuple[Any, Any] | None:
    """Take out validation data that comes as ``X`` and ``y`` do, rather than as a lag table."""
    for first, second in ("X_val", "y_val"), ("eval_X", "eval_y"):
        if (
            second in params
            and not isinstance(params.get(first), tuple)
            and _is_like(params.get(first), X)
        ):
            return params.pop(first, None), params.pop(second)
    pairs = params.get("eval_set")
    pairs = [pairs] if isinstance(pairs, tuple) else pairs
    if not isinstance(pairs, list) or not any(
        isinstance(pair, tuple) and _is_like(pair[0], X) for pair in pairs
    ):
        return None
    del params["eval_set"]
    return pairs[-1]  # Boosters stop on the last pair, and only report on the others.


def _is_like(rows: Any, X: TableLike) -> bool:
    rows, X = to_pandas(rows), to_pandas(X)
    if np.ndim(rows) < 2 or np.ndim(X) < 2:
        return np.ndim(rows) < 2
    if isinstance(rows, pd.DataFrame) and isinstance(X, pd.DataFrame):
        return set(rows) <= set(X)
    return np.shape(rows)[1] == np.shape(X)[1]
