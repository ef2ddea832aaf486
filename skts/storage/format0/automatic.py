"""The automatic forecasters and NaiveForecaster in format 0."""

from typing import Any


def _robust(old: dict[str, Any]) -> None:
    """In 0.1.0 they did not look for outliers or shifts, so they have no findings until a refit."""
    old.update(_findings={}, _noiseless=set(), _unsteady=set())


def _auto_arima(old: dict[str, Any]) -> None:
    """In 0.1.0 growth on a log scale had no limit. 0.1 a step leaves usual forecasts alone."""
    old["_growth"] = 0.1


def _naive(old: dict[str, Any]) -> None:
    """In 0.1.0 its intervals were normal: Student's t with infinite degrees of freedom."""
    old.update(_freedom=float("inf"), _noiseless=old.get("sigma_") == 0)


UPGRADES = {"NaiveForecaster": _naive, "Robust": _robust, "AutoARIMARegressor": _auto_arima}
