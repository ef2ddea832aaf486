"""Run a stock Pipeline on a series."""

from skts.compose.pipeline.forecaster import PipelineForecaster

__all__ = ["PipelineForecaster"]
