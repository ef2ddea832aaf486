"""The public estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skts.adjust.bounds import Floor
from skts.adjust.counts import Counts
from skts.adjust.outliers import screen_for
from skts.adjust.tracking import Tracking
from skts.arrays import chunks
from skts.base import Adjustment, WindowForecaster
from skts.distributions import Distribution, Quantiles
from skts.forecasters.boosted import learner
from skts.forecasters.boosted.counts import Sales, are_counts, holds_counts
from skts.forecasters.boosted.covariates import Encoded
from skts.forecasters.boosted.network import LEVELS
from skts.forecasters.boosted.pooling import fit_pooling
from skts.forecasters.boosted.table import choose_design, make_table
from skts.forecasters.structural import StructuralForecaster
from skts.forecasters.structural.effects import StructuralEffects
from skts.hints import Freq, Seed, SeriesId
from skts.history import Data, Needs, Panel, owners
from skts.pipeline.encoding import Encoder
from skts.seasons.finder import find_seasons
from skts.validation import check_int

LONGEST_SEASON = 4000
_BATCH_CELLS = 500_000


class BoostedForecaster(WindowForecaster):
    """One learned model for all series and all steps ahead, with nothing to tune.

    From each origin, the recent values are split into covariates' effects, seasons and a level,
    which give a baseline forecast. Small networks learn how to correct it, and what its quantiles
    are. The end of the data is held out to judge
    each correction and to calibrate the quantiles, so with little data the baseline remains.
    In a panel of sparse demand, calendar effects are first estimated from groups of series.

    Parameters
    ----------
    regressor : regressor, optional
        Learns to correct the networks in turn, such as ``LGBMRegressor(objective="l1")``.
    horizon : int, optional
        How far ahead to train; by default it comes from the frequency. Any horizon can be
        forecast, but this one is forecast best.
    series_id : str or list of str, optional
        The columns that name each row's series.
    season_length : float or list of float, optional
        The steps in each season; 1 for none. By default they come from the frequency or, for a
        series with no dates, from the data.
    covariates : transformer, optional
        Applied to the covariates, as a frame indexed by time, such as a ``CalendarFeaturizer``.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin.
    outliers : bool, default=True
        Whether to set outliers aside, in ``fit`` and in ``update``.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.
    random_state : int, RandomState or None, default=0
        Seeds the sample of training rows and the networks.

    Attributes
    ----------
    horizon_ : int
        How far ahead it was trained.
    season_lengths_ : list of float
        The seasons that it looks at.
    regressor_ : regressor or None
        The fitted regressor. None if there is none, or if the data was too little for it.

    Examples
    --------
    >>> import numpy as np
    >>> from skts import BoostedForecaster
    >>> y = np.tile([10.0, 20.0, 30.0], 8)
    >>> BoostedForecaster(season_length=3).fit(None, y).forecast(4).round().tolist()
    [10.0, 20.0, 30.0, 10.0]
    """

    _uses_covariates = True

    def __init__(
        self,
        regressor: Any = None,
        horizon: int | None = None,
        series_id: SeriesId = None,
        *,
        season_length: float | Sequence[float] | None = None,
        covariates: Any = None,
        past_covariates: Sequence[Any] | None = None,
        outliers: bool = True,
        missing_rows: str = "unknown",
        freq: Freq = None,
        random_state: Seed = 0,
    ) -> None:
        self.regressor = regressor
        self.horizon = horizon
        self.series_id = series_id
        self.season_length = season_length
        self.covariates = covariates
        self.past_covariates = past_covariates
        self.outliers = outliers
        self.missing_rows = missing_rows
        self.freq = freq
        self.random_state = random_state

    @property
    def _needs(self) -> Needs:
        past = self.past_covariates
        names = () if past is None else (past,) if isinstance(past, str) else dict.fromkeys(past)
        return super()._needs._replace(categories=True, text=True, past=tuple(names))

    @property
    def _has_intervals(self) -> bool:
        return True

    @property
    def regressor_(self) -> Any:
        return self._learned.final.regressor

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        longest = data.lengths.max() - 1
        if self.season_length is None:  # A window holds four cycles; the calendar covers the rest.
            longest = min(longest, LONGEST_SEASON)
        self.season_lengths_ = [x for x in find_seasons(data, self.season_length) if x < longest]
        encoded = Encoded(Encoder.of(self.covariates, data, list(self._needs.past), []))
        return [Counts(), Floor(), Tracking(), encoded, *self._cleaning(data)]

    def _cleaning(self, data: Data) -> list[Adjustment]:
        """A sample of rows holds too few holidays to learn from, so their effect is taken out."""
        screen = screen_for(data, self.season_lengths_, self.outliers, limits_trend=False)
        structural = StructuralForecaster(
            self.season_lengths_ or 1, outliers=self.outliers, series_id=self.series_id
        )
        has_covariates = self.covariates is not None or len(data.layout.names) > len(
            data.layout.past
        )
        return [StructuralEffects(structural, np.inf, True), screen] if has_covariates else [screen]

    def _learn(self, data: Panel) -> None:
        if self.regressor is not None and not hasattr(self.regressor, "predict"):
            raise ValueError(
                f"regressor must be a regressor, such as LGBMRegressor(); got {self.regressor!r}."
            )
        if not isinstance(self.random_state, np.random.RandomState | None):
            check_int("random_state", self.random_state, 0, 2**32 - 1)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        layout, n_known = data.layout, len(data.layout.names) - len(data.layout.past)
        self.horizon_, self._counts = layout.horizon(self.horizon), holds_counts(data.y)
        categorical = [at for at, name in enumerate(layout.names) if name in layout.categories]
        self._pooling = fit_pooling(data, categorical, n_known) if self.season_lengths_ else None
        data, lagged = self._adjusted(data)[0], list(range(n_known, len(layout.names)))
        # To learn again what the index explains adds noise, which leans one way in a total.
        unused = [] if self._pooling is None else self._pooling.explained(data)
        self._design = choose_design(
            data, self.season_lengths_, self.horizon_, categorical, lagged, unused
        )
        if self._pooling is not None:
            self._design = self._design._replace(calendar=[])
        self._learned = learner.fit(self._design, data, self.regressor, rng)
        self._n_context = self._design.settings.context

    def _adjusted(self, data: Panel) -> tuple[Panel, np.ndarray | None]:
        """``data`` without the calendar effects that a sparse panel shares, and their index."""
        if self._pooling is None:
            return data, None
        return replace(data, y=data.y / (index := self._pooling.factors(data))), index

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """In batches of series, whose windows and quantiles would otherwise fill the memory."""
        panel, means = Panel.of(data), np.empty((len(origins), horizon))
        for some in chunks(len(panel.series), self._n_context, _BATCH_CELLS):
            first, stop, _ = some.indices(len(panel.series))
            own = slice(*origins.searchsorted(panel.bounds[[first, stop]]))
            if len(starts := origins[own] - panel.bounds[first]):
                tails = None if state is None else state[some]
                means[own] = super()._forecast(tails, panel.view(first, stop), starts, horizon)
        return means

    def _window_distribution(self, data: Panel, origins: np.ndarray, horizon: int) -> Distribution:
        final, size = self._learned.final, len(origins) * horizon
        mean, values = np.empty(size), np.empty((size, len(LEVELS)))
        counts, context = np.empty(len(origins), bool), self._design.settings.context
        is_mean = np.full(len(origins), self._design.is_sparse)
        has_returns = np.zeros(len(origins), bool)
        # A chunk is bounded by its rows of the table, and by its series' windows.
        for some in chunks(size, 200 + 4 * context * len(data.series) // max(size, 1)):
            which, steps = np.divmod(np.arange(some.start, min(some.stop, size)), horizon)
            # A table's cost grows with its panel, so each gets only the series that it needs.
            first, last = owners(data, origins[which[[0, -1]]])
            part, starts = data.view(first, last + 1), origins[which] - data.bounds[first]
            own = slice(which[0], which[-1] + 1)
            counts[own] = are_counts(part, origins[own] - data.bounds[first], context, self._counts)
            part, index = self._adjusted(part)
            table = make_table(self._design, part, starts, steps)
            mean[some], values[some] = learner.predict(final, table)
            is_mean[which[table.sparsity > 0.5]] = True
            has_returns[which] = table.lowest < 0
            if index is not None:
                factors = index[starts + steps]
                mean[some], values[some] = mean[some] * factors, values[some] * factors[:, None]
        by_level = values.reshape(len(origins), horizon, -1).swapaxes(1, 2)
        quantiles = Quantiles(mean.reshape(-1, horizon), LEVELS, by_level, final.correlation)
        return Sales(quantiles, counts, is_mean, has_returns)
