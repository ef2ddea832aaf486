"""The automatic forecasters and NaiveForecaster in format 0."""

from typing import Any

import numpy as np

from skts.storage.plain import build


def without_screen(old: dict[str, Any]) -> None:
    """In 0.1.0 they did not look for outliers or shifts, so they have no findings until a refit."""
    old.update(_findings={}, _noiseless=set(), _unsteady=set())


def _smoother(old: dict[str, Any]) -> None:
    """It kept a list of models, and its intervals took their estimates as known."""
    without_screen(old)
    if "_models" not in old:
        return
    weights, best = old.pop("_weights"), old["_models"][0]
    models = old.pop("_ranked", old["_models"])
    initial = np.zeros((1, len(models), max(len(model.initial) for model in models)))
    for row, model in zip(initial[0], models):
        row[: len(model.initial)] = model.initial
    names = "rates", "sigma", "loglikelihood", "n_parameters"
    old["_models"] = build(
        "Models",
        forms=tuple(model.form for model in models),
        scale=np.array([best.scale]),
        n_observed=np.array([best.n_observed]),
        initial=initial,
        weights=np.pad([weights], ((0, 0), (0, len(models) - len(weights)))),
        counts_estimates=False,
        **{name: np.array([[getattr(model, name) for model in models]], float) for name in names},
    )
    old.update(_starts=np.array([old.pop("_start")]), _heads=[old.pop("_opening")])


def _arima(old: dict[str, Any]) -> None:
    """It fitted only one series."""
    if "_model" in old:
        old["_models"] = (old["_model"],)


def _auto_arima(old: dict[str, Any]) -> None:
    """In 0.1.0 growth on a log scale had no limit. 0.1 a step leaves usual forecasts alone."""
    without_screen(old)
    old["_growth"] = 0.1


def _naive(old: dict[str, Any]) -> None:
    """In 0.1.0 its intervals were normal: Student's t with infinite degrees of freedom."""
    old.update(_freedom=float("inf"), _noiseless=old.get("sigma_") == 0)


UPGRADES = {
    "NaiveForecaster": _naive,
    "ARIMARegressor": _arima,
    "BaseSmoother": _smoother,
    "AutoARIMARegressor": _auto_arima,
}
