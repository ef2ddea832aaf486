"""Convert the estimators that version 0.2.0 stored, in format 1.

Their states had another shape, so those are dropped: a model runs through its data again when it
is next used. A model that holds a part which no longer exists is fitted again, with a warning.
"""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.adjust.bounds import Floor
from skts.adjust.logarithm import Logarithm, Positive
from skts.adjust.outliers import Outliers, screen_for
from skts.adjust.outliers.cleaning import Findings
from skts.adjust.seasons import Seasons
from skts.adjust.tracking import Tracking
from skts.base import BaseForecaster, Runner
from skts.base.director import Director
from skts.compose.auto.candidates import Amount
from skts.compose.batched_members import BatchedMembers
from skts.compose.per_series import PerSeriesForecaster
from skts.forecasters.boosted.covariates import Encoded
from skts.history import Data, Panel
from skts.preprocessing.holiday_names import days_of_names
from skts.preprocessing.lag_plan import LagPlan
from skts.preprocessing.lags import LagFeaturizer
from skts.storage.former import Holder, name_of
from skts.storage.plain import PlainDecoder
from skts.validation import quietly, warn

Attributes = dict[str, Any]

_FIELDS = {"origin": ("Grid", "anchor"), "gaps": ("Covariates", "reads_holes")}
"""Format 0's names of some fields: what their class's name ends with, and today's name."""
_GONE = {"Event", "HolidayColumns", "NaiveMembers"}
_GONE |= {"Domain", "Findings", "Memory", "Shift", "Watch"}  # The screen's, for each series.
_DROPPED = {"Decomposition": "freedom", "Learners": "n_held_out", "Pooling": "is_marked"}
_JUMP = 7
"""The trait of the learned model's own spike filter."""


def from_format_1(estimator: BaseEstimator, stored: Attributes) -> None:
    """Give an estimator today's attributes. Those inside it have been converted already."""
    _rename(stored, set())
    old = vars(estimator)
    old.update(PlainDecoder().decode(stored))
    if isinstance(estimator, LagFeaturizer) and "lags_" in old:
        old["plan_"] = LagPlan(old.pop("lags_"), old.pop("windows_"))
    if columns := old.get("_holiday_columns"):
        old["_events"] = days_of_names(old["holidays"], {column.event for column in columns})
    if not isinstance(estimator, BaseForecaster):
        return
    if record := old.get("_record"):
        ends = record.observed_end.copy()
        for number, found in old.get("_findings", {}).items():
            ends[number] = found.identity[0] + found.identity[2]
        old["_record"] = replace(record, state=None, fitted_end=ends)
    if "_trained_on" in old:
        old["_trained_on"] = old["_trained_on"][0], None
    if "_n_warmup" in old or "_record" in old or "_trained_on" in old or "_models" in old:
        for base in type(estimator).__mro__:
            if base.__module__.startswith("skts.") and base.__name__ in _UPGRADES:
                _UPGRADES[base.__name__](estimator, old)


def _rename(data: object, done: set[int]) -> None:
    """Put today's names into plain data, in place. A record that is gone becomes a namespace."""
    if type(data) not in (dict, list, tuple) or id(data) in done:
        return
    done.add(id(data))
    if isinstance(data, dict):
        if ":" in (tag := data.get("@", "")):
            data["@"] = "namespace" if name_of(tag) in _GONE else name_of(tag)
        for field, (ending, new) in _FIELDS.items():
            if field in data and tag.endswith(ending):
                data[new] = data.pop(field)
        if "on_logs" in data and data["@"] == "Average":
            data["logarithm"] = {"@": "Logarithm"} if data.pop("on_logs") else None
        if data.get("@") in _DROPPED:
            data.pop(_DROPPED[data["@"]], None)
    for item in data.values() if isinstance(data, dict) else data:  # type: ignore[attr-defined]
        _rename(item, done)


def _training_data(old: Attributes) -> Data:
    return (
        old["_trained_on"][0]
        if "_trained_on" in old
        else old["_record"].view(old["_record"].data())
    )


def _fit_again(model: BaseForecaster, old: Attributes, part: str) -> None:
    warn(
        f"This {type(model).__name__} was stored by an earlier skts, and held {part}. That no "
        "longer exists, so the model has been fitted again to its stored data, and its forecasts "
        "have changed. Save it again to skip this step."
    )
    data, record = _training_data(old), None if "_trained_on" in old else old["_record"]
    kept = {name: old[name] for name in old if name.endswith("_in_")} | model.get_params(deep=False)
    old.clear()
    old.update(kept)
    with quietly():
        if record is None:
            Runner(model).fit_member(data)
        else:
            Director(model).fit_history(record.history, record.history.whole())


def _robust(model: BaseForecaster, old: Attributes) -> None:
    """The screen kept a record for each series."""
    findings, _, unsteady = (old.pop(x) for x in ("_findings", "_noiseless", "_unsteady"))
    outliers = Outliers((1,), screens=bool(findings))
    if findings:
        size, found = max([*findings, *unsteady]) + 2, next(iter(findings.values()))
        outliers.periods, outliers.unsteady = found.periods, np.isin(np.arange(size), [*unsteady])
        outliers.findings = Findings.blank(size, len(found.slopes))
    for number, found in findings.items():
        kind, slopes = found.domain, (found.slopes, found.centres)
        fields = kind.least, kind.whole, kind.leeway, kind.peak, *found.identity, *slopes
        for table, value in zip(outliers.findings, fields):
            table[number] = value
    decided = [np.insert(found.decided, 0, number, axis=0) for number, found in findings.items()]
    outliers.decided = np.hstack([outliers.decided, *decided])
    old["_adjustments"] = Floor(lifts=True), _tracking(old), outliers


def _tracking(old: Attributes) -> Tracking:
    if "_record" in old:
        return Tracking(np.append(old["_record"].fitted_end, 0))
    if "_trained_on" in old:
        return Tracking().with_series(Panel.of(old["_trained_on"][0]))
    return Tracking(old["_starts"] + old["_models"].n_observed)  # A batch of smoothing models.


def _theta(model: BaseForecaster, old: Attributes) -> None:
    old["_is_positive"] = np.array([not (head < 0).any() for head in old["_heads"]])


def _auto_arima(model: BaseForecaster, old: Attributes) -> None:
    _robust(model, old)
    old["_adjustments"] = (Positive(),) * old["_needs_logs"] + old["_adjustments"]
    growth = np.array([old.pop("_growth")])
    for average in old["_averages"]:
        if average.logarithm:
            average.logarithm = Logarithm(forced=old["_needs_logs"], growth=growth)


def _on_logarithms(model: BaseForecaster, old: Attributes) -> None:
    units, growth = np.array([[old.pop("_unit")], [old.pop("_growth")]])
    old["adjustments"] = [Logarithm(relative=True)]
    old["_adjustments"] = (Logarithm(relative=True, units=units, growth=growth),)


def _naive(model: BaseForecaster, old: Attributes) -> None:
    old.update(_drifts=old["drift_"], _means=old["mean_"], _sigmas=old["sigma_"])
    for name in "_drifts", "_means", "_sigmas", "_n_errors", "_freedom", "_noiseless":
        old[name] = np.array([old[name]])


def _per_series(model: BaseForecaster, old: Attributes) -> None:
    if isinstance(old["estimator"], Holder):
        old["estimator"] = vars(old["estimator"])["attributes"]["estimator"]
        models = old["_members"].models
        models.update({number: _unless_local(each) for number, each in models.items()})
    # The naive forecasts of a panel kept their data, and no parameters.
    if isinstance(naive := old["_members"], SimpleNamespace):
        old["_members"] = members = BatchedMembers(naive.estimator)
        for data in naive.training:
            members.fit([naive.estimator], data)
        alone = {at: own for at, own in naive.models.items() if not naive.together[at]}
        members.models, members.failures = members.models | alone, naive.failures
        members.places = np.pad(
            members.places, ((0, len(naive.together) - len(members.places)), (0, 0))
        )
        members.places[~naive.together], members.n_warmup = -1, naive.n_warmup


def _unless_local(wrapper: Holder) -> Any:
    """The model of one series, unless its wrapper gave it covariates or made it abstain."""
    own = vars(wrapper)["attributes"]
    return wrapper if own["estimator_"] is None or own["_columns"] else own["estimator_"]


def _mstl(model: BaseForecaster, old: Attributes) -> None:
    old["_adjustments"], widening = (Floor(),), old.pop("_widening")
    if old["estimator"] is None:
        old["_adjustments"] += (_tracking(old),)
    if seasons := old.pop("_seasons"):
        seasons.widening, number = widening, int(_training_data(old).series[0])
        old["_adjustments"] += (Seasons(seasons.periods, fits={number: seasons}),)


def _conformal(model: BaseForecaster, old: Attributes) -> None:
    old["_adjustments"] = (Floor(),)


def _boosted(model: BaseForecaster, old: Attributes) -> None:
    """The screen takes the place of the model's own filters of outliers."""
    learned, data = old["_learned"], _training_data(old)
    if learned.final.regressor is not None or old.pop("_events"):
        return _fit_again(model, old, "trees, or factors for rare events")
    outliers = screen_for(data, old["season_lengths_"], True, limits_trend=False)
    outliers.fit(data)
    old["_adjustments"] = Floor(), _tracking(old), Encoded(old.pop("_encoder")), outliers
    final, early = (x._replace(networks=list(map(_without_jump, x.networks))) for x in learned[:2])
    old["_learned"] = learned._replace(final=final, early=early)


def _without_jump(network: Any) -> Any:
    """The network that takes this input as 0."""
    at, (n_inputs, width, *_) = len(network.term_scale) + _JUMP, network.widths
    first, rest = np.split(network.weights.copy(), [(n_inputs + 1) * width])
    layer = first.reshape(-1, width)
    layer[-1] += (
        layer[at] * (np.clip(0, *network.limits[:, at]) - network.centre[at]) / network.scale[at]
    )
    kept = {x: np.delete(getattr(network, x), at, axis=-1) for x in ("centre", "scale", "limits")}
    weights = np.append(np.delete(layer, at, axis=0), rest)
    return network._replace(weights=weights, widths=(n_inputs - 1, *network.widths[1:]), **kept)


def _auto(model: BaseForecaster, old: Attributes) -> None:
    if old.pop("_holidays", None) or old.pop("_has_slopes", False) or _holds_what_is_gone(model):
        return _fit_again(
            model, old, "a regression on covariates or holidays, or a rule for breaks"
        )
    _robust(model, old)
    old.pop("_ranges", None)
    old["_disagreement"] = old.get("_disagreement", 1.0), 1.0
    if learned := old["_members"].get("boosted"):  # The default's own screen serves it.
        own = vars(learned)
        own.update(outliers=False, _adjustments=own["_adjustments"][:3:2])
    _add_structural(model, old)


def _add_structural(model: Any, old: Attributes) -> None:
    """Today's default always has a structural member. With no weight, it changes no forecast."""
    data, members = _training_data(old), old["_members"]
    with quietly():
        model._fit_structural(data)
    old["_members"] |= members
    old["_weights"] = {"structural": 0.0} | {name: old["_weights"][name] for name in members}
    weights = np.array([[weight, weight] for weight in old["_weights"].values()])
    old["_odds"] = np.tile(weights, (data.series[-1] + 1, 1, 1))
    old.update(_shifts=np.zeros_like(weights), _amount=Amount.of(data))


def _holds_what_is_gone(model: object) -> bool:
    if isinstance(model, PerSeriesForecaster):
        return any(map(_holds_what_is_gone, vars(model)["_members"].models.values()))
    members = vars(model).get("_members", {})
    return isinstance(model, Holder) or any(
        map(_holds_what_is_gone, dict.values(members) if isinstance(members, dict) else ())
    )


def _pipeline(model: BaseForecaster, old: Attributes) -> None:
    old["_max_horizon"] = old["max_horizon"] if old["strategy"] == "direct" else None


_UPGRADES: dict[str, Callable[[BaseForecaster, Attributes], None]] = {
    "Adjusted": _on_logarithms,
    "AutoARIMARegressor": _auto_arima,
    "AutoForecaster": _auto,
    "BaseSmoother": _robust,
    "BoostedForecaster": _boosted,
    "ConformalForecaster": _conformal,
    "MSTLForecaster": _mstl,
    "NaiveForecaster": _naive,
    "PerSeriesForecaster": _per_series,
    "PipelineForecaster": _pipeline,
    "ThetaForecaster": _theta,
}
