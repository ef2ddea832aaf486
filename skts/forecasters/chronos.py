"""Amazon's pretrained Chronos models. PyTorch is imported at the first ``fit`` or forecast."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from skts.arrays import after_observed
from skts.base import WindowForecaster
from skts.distributions import Quantiles
from skts.hints import Freq, SeriesId
from skts.history import Needs, Panel, owners
from skts.parallel import is_watched
from skts.validation import check_cells, check_int, warn

if TYPE_CHECKING:
    from chronos import BaseChronosPipeline

_OPTIONS: dict[str, dict[str, bool]] = {
    "ChronosBoltPipeline": {},
    "Chronos2Pipeline": {"cross_learning": False},
}
"""The pipelines whose source we have read, and what makes each forecast read only its own input.

Others may learn across a batch, and so from a backtest's later origins, or clip shifted values.
"""


class ChronosForecaster(WindowForecaster):
    """A pretrained transformer, which forecasts a series from its history without training.

    It runs on the ``chronos-forecasting`` package, in the ``pretrained`` extra. The weights are
    loaded once in a process, and are not pickled. The point forecast is the median.

    Parameters
    ----------
    model : str or path, default="amazon/chronos-2"
        A Chronos-2 or Chronos-Bolt model: its name on the Hugging Face hub, from which it is
        downloaded on first use, or a folder. Only Chronos-2 reads covariates.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin. The others are known in advance.
    context_length : int, default=2048
        The most steps of history that a forecast reads, within the model's own limit.
    batch_size : int, default=32
        How many forecasts are computed at once.
    device : str, default="cpu"
        Where PyTorch runs the model, such as "cuda" or "mps".
    series_id : str or list of str, optional
        The columns that name each row's series. Each series is forecast from its own history.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step without a row stands for.
    freq : str or offset, optional
        The step between rows. By default it is inferred.

    Attributes
    ----------
    quantiles_ : ndarray
        The levels that the model forecasts. Others are interpolated on a normal scale.

    Notes
    -----
    Holes go to the model as missing values; after one at the end, the forecast starts from the last
    value. Chronos-2 forecasts all steps together, so a step depends a little on the horizon and on
    later covariates. In single precision, a forecast may differ in its sixth digit with its batch.
    ``predict`` on training rows makes a forecast for each row, and so is slow.

    Examples
    --------
    >>> from skts import ChronosForecaster
    >>> from skts.datasets import load_co2
    >>> model = ChronosForecaster("amazon/chronos-bolt-tiny")
    >>> model.fit(None, load_co2()).forecast_quantiles(12).shape  # doctest: +SKIP
    (12, 3)
    """

    def __init__(
        self,
        model: str | os.PathLike = "amazon/chronos-2",
        *,
        past_covariates: Sequence[Any] | None = None,
        context_length: int = 2048,
        batch_size: int = 32,
        device: str = "cpu",
        series_id: SeriesId = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.model = model
        self.past_covariates = past_covariates
        self.context_length = context_length
        self.batch_size = batch_size
        self.device = device
        self.series_id = series_id
        self.missing_rows = missing_rows
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        past = () if self.past_covariates is None else self.past_covariates
        return super()._needs._replace(
            covariates=True,
            categories=True,
            text=True,
            missing_covariates=True,
            past=(past,) if isinstance(past, str) else tuple(past),
        )

    def _learn(self, data: Panel) -> None:
        if not isinstance(self.model, str | os.PathLike):
            raise ValueError(f"model must be a name or the path of a folder, got {self.model!r}.")
        context_length = check_int("context_length", self.context_length)
        check_int("batch_size", self.batch_size)
        self._source = os.fspath(self.model)
        pipeline = _load(self._source, self.device)
        self._n_context = min(context_length, pipeline.model_context_length)
        self.quantiles_ = np.array(pipeline.quantiles)
        # For each covariate that the model reads, whether it is known only up to the origin.
        self._is_past = [name in self._needs.past for name in data.layout.names]
        if self._is_past and type(pipeline).__name__ != "Chronos2Pipeline":
            warn(
                f"{self._source} cannot read covariates, so {data.layout.names} are ignored. "
                "Leave them out of X, or use amazon/chronos-2, which reads them."
            )
            self._is_past = []

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Quantiles:
        # From an origin in a hole, forecast from the last observed value and drop the first steps.
        starts = after_observed(data.y, origins)
        skipped = origins - starts
        check_cells(
            "The quantiles", len(origins) * len(self.quantiles_) * (horizon + skipped.max())
        )
        values = np.empty((len(origins), len(self.quantiles_), horizon))
        # A batch is padded to its longest history, so sort by length.
        order = np.argsort(starts - data.bounds[owners(data, origins)], kind="stable")
        for n_skipped in np.unique(skipped).tolist():
            rows = order[skipped[order] == n_skipped]
            for batch in np.split(rows, range(self.batch_size, len(rows), self.batch_size)):
                values[batch] = self._forecast_batch(data, starts[batch], n_skipped + horizon)[
                    ..., n_skipped:
                ]
        values.sort(axis=1)
        return Quantiles(values[:, np.abs(self.quantiles_ - 0.5).argmin()], self.quantiles_, values)

    def _forecast_batch(self, data: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The model's quantiles for one batch, of shape (origin, level, step)."""
        pipeline = _load(self._source, self.device)
        import torch

        series = owners(data, origins - 1)
        starts = np.maximum(data.bounds[series], origins - self._n_context)
        stops = np.minimum(data.bounds[series + 1], origins + horizon)
        targets, levels, spreads = zip(
            *(
                _rescaled(data.y[start:origin], origin - start)
                for start, origin in zip(starts, origins)
            )
        )
        inputs: list[Any] = list(map(torch.from_numpy, targets))
        if self._is_past:
            inputs = [
                {"target": target, **self._covariates(data, start, origin, stop, horizon)}
                for target, start, origin, stop in zip(inputs, starts, origins, stops)
            ]
        options = _OPTIONS[type(pipeline).__name__]
        found = np.stack(list(pipeline.predict(inputs, prediction_length=horizon, **options)))
        return (found.reshape(len(origins), -1, horizon).T * spreads + levels).T

    def _covariates(
        self, data: Panel, start: int, origin: int, stop: int, horizon: int
    ) -> dict[str, dict[str, np.ndarray]]:
        """The covariates of one forecast, as Chronos-2 takes them."""
        n_past, past, future = origin - start, {}, {}
        rows = np.full((n_past + horizon, len(self._is_past)), np.nan)
        rows[: stop - start] = data.X[start:stop]
        for at, (name, column) in enumerate(zip(data.layout.names, rows.T)):
            is_category = name in data.layout.categories
            column = column.astype(str) if is_category else _rescaled(column, n_past)[0]
            past[str(at)] = column[:n_past]
            if not self._is_past[at]:
                future[str(at)] = column[n_past:]
        return {"past_covariates": past, "future_covariates": future}


def _rescaled(values: np.ndarray, n_past: int) -> tuple[np.ndarray, float, float]:
    """``values`` in a range that float32 holds well, and the level and spread that undo it.

    The model standardises its input itself, so this changes only the rounding.
    """
    known = values[:n_past][~np.isnan(values[:n_past])]
    level, spread = (known[-1], np.ptp(known)) if len(known) else (0.0, 0.0)
    return ((values - level) / (spread or 1)).astype(np.float32), level, spread


@contextmanager
def _without_bars_in_logs() -> Iterator[None]:
    """transformers draws a progress bar while it loads, even if no one is watching."""
    from transformers.utils import logging

    if hides := logging.is_progress_bar_enabled() and not is_watched():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hides:
            logging.enable_progress_bar()


@cache
def _load(model: str, device: str) -> "BaseChronosPipeline":
    """The package's pipeline for a model."""
    try:
        from chronos import BaseChronosPipeline
    except ModuleNotFoundError as error:
        raise ImportError(
            f"ChronosForecaster needs chronos-forecasting, and {error.name} is missing. "
            'In a clone of skts, run: pip install ".[pretrained]"'
        ) from error
    with _without_bars_in_logs():
        pipeline = BaseChronosPipeline.from_pretrained(model, device_map=device)
    if (kind := type(pipeline).__name__) not in _OPTIONS:
        raise ValueError(
            f"{model} needs {kind}, which skts has not checked for leaks between forecasts. Use a "
            "Chronos-2 or Chronos-Bolt model, such as amazon/chronos-2."
        )
    return pipeline
