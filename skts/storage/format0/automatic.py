"""The automatic forecasters and NaiveForecaster in format 0."""

from typing import Any


def _robust(old: dict[str, Any]) -> None:
    """They screened no series, and go on so until they are fitted again."""
    old.update(_findings={}, _noiseless=set(), _unsteady=set())


def _auto_arima(old: dict[str, Any]) -> None:
    """Its logarithms compounded without limit. A tenth a step spares sane forecasts."""
    old["_growth"] = 0.1


def _naive(old: dict[str, Any]) -> None:
    """Its intervals were normal."""
    old.update(_freedom=float("inf"), _noiseless=old.get("sigma_") == 0)


UPGRADES = {"NaiveForecaster": _naive, "Robust": _robust, "AutoARIMARegressor": _auto_arima}
