"""Names for the types that many public parameters take."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TableLike: TypeAlias = ArrayLike | pd.DataFrame | None
"""``X``: times, an array or a frame. Any frame that narwhals reads will do."""
Freq: TypeAlias = str | pd.offsets.BaseOffset | None
SeriesId: TypeAlias = Hashable | Sequence[Hashable] | None
"""The columns or index levels that name each row's series."""
Ids: TypeAlias = Iterable[Hashable] | None
"""Some series of a panel."""
SeasonLengths: TypeAlias = float | Sequence[float] | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
