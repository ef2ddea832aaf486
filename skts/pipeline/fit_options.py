"""The rows that a regressor learns from, and the settings of its fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skts.history import Data


class Examples(NamedTuple):
    """Rows to learn from."""

    table: Any
    target: np.ndarray
    weight: np.ndarray | None
    rows: np.ndarray
    """The row of the data that holds each one's (first) target."""
    steps: np.ndarray
    """The step of that row."""

    def take(self, chosen: np.ndarray) -> "Examples":
        """The rows of a mask."""
        weight = None if self.weight is None else self.weight[chosen]
        places = self.rows[chosen], self.steps[chosen]
        return Examples(self.table[chosen], self.target[chosen], weight, *places)

    def split_in_time(self, size: float) -> tuple["Examples", "Examples"]:
        """The earlier rows and the last ones: a share or a number, rounded up to whole steps."""
        count = int(size) if size >= 1 else int(np.ceil(size * len(self.steps)))
        late = self.steps >= np.sort(self.steps)[-min(count, len(self.steps))]
        if late.all():
            raise ValueError(
                f"Early stopping holds out the last rows, which leaves none of the {len(late)} to "
                "train on. Give a longer series, or switch early stopping off."
            )
        return self.take(~late), self.take(late)


@dataclass
class FitOptions:
    """How the steps are to be fitted."""

    validation_fraction: float = 0.1
    """The share of the rows on which a booster stops early."""
    memory: Any = None
    params: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The fit parameters of each step, by its name."""
    by_row: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """Those that have a value for each row of ``y``."""
    row_numbers: np.ndarray | None = None
    """For ``by_row``, the user's row that each row of the data came from."""
    validation: tuple[Data, np.ndarray] | None = None
    """The data with the user's validation rows added, and which rows those are."""
    scale_by_origin: bool = False
    require_length: Callable[[int], None] = lambda least: None
    """Raises if no series has so many steps."""

    def of_step(self, name: str, examples: Examples) -> dict[str, Any]:
        """The keyword arguments of one step's ``fit``."""
        rows = None if self.row_numbers is None else self.row_numbers[examples.rows]
        by_row = {key: values[rows] for key, values in self.by_row.get(name, {}).items()}
        return self.params.get(name, {}) | by_row
