"""The base of forecasters whose needs are those of the forecasters inside them."""

from typing import Any

from sklearn.utils import Tags, get_tags

from skts.base import BaseForecaster
from skts.evaluation.fitting import searched


class Wrapper(BaseForecaster):
    """Answers the base class's questions about covariates and frequency from ``_models``."""

    estimator: Any

    @property
    def _models(self) -> list[Any]:
        """The unfitted forecasters inside, the main one first."""
        return [searched(self.estimator)]

    def _inherited(self, name: str, default: Any = False) -> Any:
        # Parameters are unchecked until fit, and scikit-learn reads the tags before that.
        return getattr(self._models[0], name, default)

    @property
    def _has_intervals(self) -> bool:
        return all(getattr(model, "_has_intervals", False) for model in self._models)

    @property
    def _uses_covariates(self) -> bool:  # type: ignore[override]
        return any(getattr(model, "_uses_covariates", False) for model in self._models)

    @property
    def _is_recursive(self) -> bool:  # type: ignore[override]
        return self._inherited("_is_recursive")

    @property
    def _takes_categories(self) -> bool:  # type: ignore[override]
        return self._inherited("_takes_categories")

    @property
    def _takes_text(self) -> bool:  # type: ignore[override]
        return self._inherited("_takes_text")

    @property
    def _freq(self) -> Any:
        return self._inherited("_freq", None) if self.freq is None else self.freq

    def _past_columns(self) -> list[Any]:
        return self._inherited("_past_columns", list)()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(main := self._models[0], BaseForecaster):
            tags.regressor_tags.poor_score = get_tags(main).regressor_tags.poor_score
        return tags
