"""Run a stock Pipeline on a series.

``parts`` sorts the pipeline's steps into *series steps*, the ``LagFeaturizer``, *table steps* and
the final estimator. ``engines`` then picks the *engine* that does the arithmetic:

- ``LagEngine`` for a regressor on lags, and ``JointEngine`` for one on those of several targets;
- ``MemberEngine`` for a forecaster after the series steps;
- ``CovariateEngine`` for a regressor on the covariates alone.

An ``EffectEngine`` goes around any but the last if there are covariates and differences.

Throughout, ``known`` is the matrix of the encoded covariates that are known in advance, and
``past`` are those known only up to the origin. An engine's ``memory`` is the number of last steps
that its state keeps of each series, and a *tail* holds those steps.
"""

from skts.pipeline.forecaster import PipelineForecaster

__all__ = ["PipelineForecaster"]
