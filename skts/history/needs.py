"""What a model asks of its data."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from skts.hints import Freq, SeriesId


class Totals(Protocol):
    """Sums of the given series, which a history holds as further series."""

    def added_to(self, history: Any) -> Any:
        """A history that also holds the totals, and keeps them up to date."""

    def among(self, ids: pd.Index) -> np.ndarray:
        """Which of these series are totals."""


class Needs(NamedTuple):
    """How to read the rows for a model. A wrapper passes on those of the models inside it."""

    freq: Freq = None
    series_id: SeriesId = None
    """The key column or columns. If there are any, the model gets a Panel, and else a Segment."""
    missing_rows: str = "unknown"
    """Or "zero", if a step that has no row counts as 0."""
    covariates: bool = False
    """Whether the model reads the columns of ``X``. The rest apply only if it does."""
    categories: bool = False
    """Whether it takes categorical columns, as codes."""
    text: bool = False
    """Whether it takes text columns as categories."""
    missing_covariates: bool = False
    """Whether it takes NaN in covariates. Otherwise their holes are filled for it."""
    hole_covariates: bool = False
    """Whether it reads the covariates of the steps in a hole, which it fills with forecasts."""
    past: tuple[Any, ...] = ()
    """The covariates that are known only up to the origin."""
    totals: Totals | None = None
    """Those of a hierarchy. A wrapper does not pass them on."""
    max_horizon: int | None = None
    """The furthest step that may be asked for."""

    @classmethod
    def of_all(cls, each: list["Needs"]) -> "Needs":
        """The needs of several models together. The first that sets an option decides it."""
        readers = [needs for needs in each if needs.covariates]
        return cls(
            next((needs.freq for needs in each if needs.freq is not None), None),
            next((needs.series_id for needs in each if needs.series_id is not None), None),
            next((n.missing_rows for n in each if n.missing_rows != "unknown"), "unknown"),
            covariates=bool(readers),
            categories=bool(readers) and all(needs.categories for needs in readers),
            text=bool(readers) and all(needs.text for needs in readers),
            missing_covariates=bool(readers) and all(n.missing_covariates for n in readers),
            hole_covariates=any(needs.hole_covariates for needs in readers),
            past=tuple(dict.fromkeys(name for needs in readers for name in needs.past)),
            max_horizon=min((n.max_horizon for n in each if n.max_horizon), default=None),
        )
