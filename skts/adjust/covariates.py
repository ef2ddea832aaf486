"""Keep some covariates from a model."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from skts.base.adjustment import Adjustment, Predict, Removal
from skts.history import Data


@dataclass
class Hidden(Adjustment[None]):
    """Drops these covariates, whose effect an earlier adjustment has taken out for good."""

    name = "level"
    names: list[Hashable]

    def remove(self, state: None, data: Data, origins: np.ndarray, predict: Predict) -> Removal:
        kept = [at for at, name in enumerate(data.layout.names) if name not in self.names]
        layout = data.layout.keeping([data.layout.names[at] for at in kept])
        return Removal(replace(data, X=data.X[:, kept], layout=layout))
