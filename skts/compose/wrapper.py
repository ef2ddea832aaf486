"""The base of forecasters whose needs are those of the forecasters inside them."""

from typing import Any

from sklearn.utils import Tags, get_tags

from skts.base import BaseForecaster
from skts.evaluation.fitting import unwrap_search
from skts.history import Needs


class Wrapper(BaseForecaster):
    """Its own ``freq``, ``series_id`` and ``missing_rows`` come before those of ``_models``."""

    estimator: Any

    @property
    def _models(self) -> list[Any]:
        """The unfitted forecasters or searches inside, the main one first."""
        return [self.estimator]

    @property
    def _forecasters(self) -> list[BaseForecaster]:
        # Parameters are unchecked until fit, and scikit-learn reads the tags before that.
        return [
            model for model in map(unwrap_search, self._models) if isinstance(model, BaseForecaster)
        ]

    @property
    def _needs(self) -> Needs:
        return Needs.of_all([super()._needs, *(model._needs for model in self._forecasters)])

    @property
    def _has_intervals(self) -> bool:
        return all(model._has_intervals for model in self._forecasters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        poor = (get_tags(model).regressor_tags.poor_score for model in self._forecasters)
        tags.regressor_tags.poor_score = any(poor)
        return tags
