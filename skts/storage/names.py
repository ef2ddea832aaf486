"""The stable names of skts's records, which are the only classes that loading builds."""

from importlib import import_module

_MODULES = {
    "skts.arrays": ["Tape"],
    "skts.clock.calendars": ["MonthDaysGrid", "RetailGrid"],
    "skts.clock.clock": ["Clock"],
    "skts.clock.columns": ["Columns"],
    "skts.clock.grids": [
        "BusinessGrid",
        "DayGrid",
        "FixedGrid",
        "Grid",
        "MonthGrid",
        "OffsetGrid",
        "PeriodGrid",
    ],
    "skts.clock.lookup": ["LookupGrid"],
    "skts.history.covariates": ["Covariates"],
    "skts.history.record": ["Record"],
    "skts.history.segment": ["Layout", "Panel", "Segment"],
    "skts.history.table": ["History"],
    "skts.base.members": ["Members"],
    "skts.adjust.adjusted": ["Adjusted"],
    "skts.adjust.bounds": ["Bounds", "Floor"],
    "skts.adjust.logarithm": ["Logarithm", "Positive"],
    "skts.adjust.outliers.adjustment": ["Outliers", "Watch"],
    "skts.adjust.outliers.cleaning": ["Findings"],
    "skts.adjust.outliers.domain": ["Domain"],
    "skts.adjust.outliers.screen": ["Memory"],
    "skts.adjust.seasons.adjustment": ["Seasons"],
    "skts.adjust.seasons.decomposition": ["Decomposition"],
    "skts.adjust.seasons.reversion": ["Reversion"],
    "skts.adjust.seasons.tracking": ["SeasonalState"],
    "skts.adjust.shifts": ["Shift"],
    "skts.preprocessing.holidays": ["HolidayColumn"],
    "skts.pipeline.closures": ["Closures"],
    "skts.pipeline.covariate_engine": ["CovariateEngine"],
    "skts.pipeline.encoding": ["Encoder", "InRowOrder"],
    "skts.pipeline.explosion": ["ExplosionGuard"],
    "skts.pipeline.inspection": ["FittedLags"],
    "skts.pipeline.lag_engine": ["LagEngine"],
    "skts.pipeline.lag_table": ["LagTable"],
    "skts.pipeline.level_effects": ["EffectEngine"],
    "skts.pipeline.member_engine": ["MemberEngine"],
    "skts.pipeline.scaling": ["OriginScaler"],
    "skts.pipeline.series_steps": ["Group", "SeriesSteps"],
    "skts.pipeline.table_model": ["TableColumns", "TableModel"],
    "skts.pipeline.table_steps": ["TableStep"],
    "skts.forecasters.arima.average": ["Average"],
    "skts.forecasters.arima.kalman": ["State"],
    "skts.forecasters.arima.model": ["Model"],
    "skts.forecasters.arima.order": ["Order"],
    "skts.forecasters.boosted.covariates": ["CovariateFeatures"],
    "skts.forecasters.boosted.events": ["Event"],
    "skts.forecasters.boosted.learner": ["Learner", "Learners"],
    "skts.forecasters.boosted.network": ["GatedNetwork"],
    "skts.forecasters.boosted.pooling": ["Pooling"],
    "skts.forecasters.boosted.summary": ["WindowSettings"],
    "skts.forecasters.boosted.table": ["Design"],
    "skts.forecasters.ets.form": ["Form"],
    "skts.forecasters.ets.model": ["Models"],
    "skts.forecasters.pyramid.choice": ["Rule"],
    "skts.forecasters.pyramid.estimator": ["PyramidState"],
    "skts.neural.network": ["Network"],
    "skts.neural.scaling": ["Scaling"],
    "skts.neural.settings": ["Architecture", "Schedule", "UpdateRule"],
    "skts.neural.window": ["Window"],
    "skts.evaluation.calibration": ["Calibration"],
    "skts.compose.auto.forecaster": ["Prepared"],
    "skts.compose.auto.holidays": ["HolidayColumns"],
    "skts.compose.batched_members": ["BatchedMembers"],
    "skts.compose.hierarchy.covariance": ["ErrorSummary"],
    "skts.compose.hierarchy.level_models": ["LevelModel"],
    "skts.compose.hierarchy.structure": ["Structure"],
    "skts.compose.hierarchy.totals": ["SummedHistory"],
}
"""A class may move, with its name. If it is renamed, its old name goes into ``former.RENAMED``."""

RECORDS = {name: module for module, names in _MODULES.items() for name in names}


def record_class(name: str) -> type:
    """The class that is stored under this name."""
    if name not in RECORDS:
        raise ValueError(f"The stored model holds {name!r}, which is no record of this skts.")
    return getattr(import_module(RECORDS[name]), name)
