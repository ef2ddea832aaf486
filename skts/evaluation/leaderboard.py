"""Rank forecasters on the same origins, beside the naive baselines."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skts.base import BaseForecaster, Runner
from skts.base.targets import Targets, has_targets, read_targets, with_target_key
from skts.clock.keys import TARGET, key_names
from skts.estimator import unwrap_search
from skts.evaluation import losses
from skts.evaluation.comparison import Backtests, Scores
from skts.evaluation.plan import Initial, Plan
from skts.hints import Freq, TableLike
from skts.history import History, Needs
from skts.validation import check_choice, check_fraction, check_quantiles


def compare(
    estimators: Mapping[str, BaseEstimator],
    X: TableLike,
    y: TableLike,
    *,
    horizon: int,
    initial: Initial = None,
    stride: int = 1,
    gap: int = 0,
    refit: bool | int | str = False,
    window: int | None = None,
    metric: str = "mae",
    quantiles: Sequence[float] | None = None,
    season_length: int | None = None,
    alpha: float = 0.05,
    freq: Freq = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Backtest several forecasters on the same rows, and rank them beside the naive baselines.

    Parameters
    ----------
    estimators : dict
        Forecasters, or searches over one, by name. For many series, each has the ``series_id``.
    X, y
        The data, as for a forecaster's ``fit``.
    horizon, initial, stride, gap, refit, window
        The cutoffs and the fits, as for :func:`backtest`.
    metric : str, default="mae"
        What ranks the models, and what the test compares: ``"mae"``, ``"mse"``, ``"rmse"``,
        ``"mape"``, ``"smape"``, ``"mase"``, ``"rmsse"``, ``"bias"`` (by its size), ``"pinball"``
        or ``"wql"``. MASE and RMSSE scale a series by its naive errors before its first cutoff, or
        by all of them if it begins late, and leave out one that never changed.
    quantiles : sequence of float, optional
        Adds the columns ``pinball`` and ``wql``, at these levels; ranking by one of them implies
        0.1 to 0.9. A model with no quantiles is scored as if all of them were its forecast.
    season_length : int, optional
        For the seasonal baseline and for MASE. None takes it from the frequency. Without dates, the
        baseline's is found in the values before the first cutoff.
    alpha : float, default=0.05
        The level of the test.
    freq, n_jobs, progress
        As for :func:`backtest`.

    Returns
    -------
    DataFrame
        One row for each model, the best first: the metrics (NaN where undefined), ``seconds``,
        ``p_value`` and ``significant`` (a one-sided Diebold-Mariano test of the lead over the
        better baseline, which ``attrs["baseline"]`` names), ``status`` (``"ok"``, ``"baseline"``
        or ``"failed"``) and the ``error`` of a model that failed. With a hierarchy among the
        models, all forecast its totals too, and a column such as ``"mae total"`` scores each level.
        With several targets, such a column scores each of them.

    Examples
    --------
    >>> from skts import NaiveForecaster, compare
    >>> board = compare({"drift": NaiveForecaster("drift")}, None, range(20), horizon=2)
    >>> board[["mae", "significant", "status"]]
           mae  significant    status
    model
    drift  0.0         True        ok
    naive  1.5        False  baseline
    """
    if not isinstance(estimators, Mapping):
        raise ValueError("estimators must be a dict of names and forecasters: {'name': model}.")
    check_choice("metric", metric, (*losses.NAMES, *losses.QUANTILE_NAMES))
    alpha = check_fraction("alpha", alpha)
    if quantiles is None and metric in losses.QUANTILE_NAMES:
        quantiles = losses.DECILES
    levels = None if quantiles is None else check_quantiles(quantiles)
    if has_targets(y):
        estimators = {name: with_target_key(own) for name, own in estimators.items()}
    # The data is read once, with the first freq, series_id and missing_rows that any model sets. A
    # model that sets another gets the status "failed".
    models = [m for m in map(unwrap_search, estimators.values()) if isinstance(m, BaseForecaster)]
    needs = Needs.of_all([Needs(freq), *(Runner(model).needs for model in models)])
    totals = next(filter(None, (Runner(model).needs.totals for model in models)), None)
    needs = needs._replace(text=True, totals=totals)
    if has_targets(y):
        keys = [key for key in key_names(needs.series_id) if key != TARGET]
        X, y, _ = Targets(read_targets(y).columns, None, keys).stack(X, y)
        needs = needs._replace(series_id=[*keys, TARGET])
    history = History.of_rows(SimpleNamespace(), X, y, needs)[0]
    plan = Plan.of(history.clock, horizon, initial, stride, gap, refit, window)

    backtests = Backtests(history, needs, plan, levels)
    baselines = backtests.add_baselines(season_length, taken_names=estimators)
    for name, estimator in estimators.items():
        backtests.add(name, estimator, n_jobs, str(name) if progress else None)

    scoring = Scores(backtests, history.layout.season_length(season_length))
    scores = {name: scoring.of(name) for name in backtests.forecasts}
    if np.isnan(scores[baselines[0]][metric]):
        raise ValueError(
            f"metric={metric!r} is undefined here: {losses.UNDEFINED} Rank by 'mae' or 'smape'."
        )
    # For one target, RMSE ranks as MSE does, and cannot overflow.
    key = "rmse" if metric == "mse" and len(scoring.targets) == 1 else metric
    reference = min(baselines, key=lambda name: abs(scores[name][key]))
    rows = []
    for name in [*sorted(scores, key=lambda name: abs(scores[name][key])), *backtests.errors]:
        status = "failed" if name in backtests.errors else "baseline" if name in baselines else "ok"
        p_value = scoring.p_value(metric, name, reference) if status == "ok" else np.nan
        verdict = p_value, p_value < alpha, status, backtests.errors.get(name, "")
        values = scores.get(name, dict.fromkeys(scoring.metrics, np.nan)).values()
        rows.append((name, *values, backtests.seconds[name], *verdict))
    columns = ["model", *scoring.metrics, "seconds", "p_value", "significant", "status", "error"]
    board = pd.DataFrame(rows, columns=columns).set_index("model")
    if (level_names := history.level_names()) is not None:
        board = board.join(scoring.by_level(metric, level_names))
    elif TARGET in history.ids.names:
        targets = pd.Categorical(history.ids.get_level_values(TARGET), history.ids.unique(TARGET))
        board = board.join(scoring.by_level(metric, targets))
    board.attrs.update(metric=metric, baseline=reference)
    return board
