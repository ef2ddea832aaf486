"""Find the rows of one series among many, by its id."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from skts.clock.rows import to_pandas
from skts.hints import TableLike


def split_keys(
    data: TableLike, names: Sequence[Hashable] = ()
) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """The keys of each row, if there are any, and the data without them.

    They are the columns or index levels ``names``, or else all the levels but the last.
    """
    data = to_pandas(data)
    if not isinstance(data, pd.Series | pd.DataFrame):
        return None, data
    columns, index = getattr(data, "columns", ()), data.index
    if names and all(x is not None and (x in columns or x in index.names) for x in names):
        keys = {x: data[x].array if x in columns else index.get_level_values(x) for x in names}
        levels = [name for name in names if name in index.names]
        data = data.drop(columns=[name for name in names if name in columns])
        return pd.DataFrame(keys), data.reset_index(levels, drop=True) if levels else data
    if index.nlevels == 1:
        return None, data
    return index.droplevel(-1).to_frame(index=False), data.set_axis(index.get_level_values(-1))


def choose_series(
    data: TableLike, series: Hashable, names: Sequence[Hashable] = ()
) -> pd.DataFrame:
    """The rows of one series, if ``data`` has keys."""
    keys, values = split_keys(data, names)
    if keys is None and series is not None:
        raise ValueError(f"series={series!r} was given, but the forecasts have no series ids.")
    return values if keys is None else values[rows_of(keys, series)]


def rows_of(keys: pd.DataFrame, series: Hashable) -> np.ndarray:
    """Which rows belong to a series. None stands for the only one."""
    if wanted := wanted_keys(keys, series):
        rows = np.all([equals(keys[key], value) for key, value in wanted.items()], axis=0)
        if rows.any():
            return rows
    known = ids_of(keys.drop_duplicates())
    if series is None and len(known) == 1:
        return np.ones(len(keys), bool)
    raise ValueError(
        f"Choose one of the {len(known)} series with series=, such as {known[:3]}; got {series!r}."
    )


def ids_of(keys: pd.DataFrame) -> list[Hashable]:
    """The id of each row: its key, or a tuple of several."""
    return keys.iloc[:, 0].tolist() if keys.shape[1] == 1 else list(keys.itertuples(False, None))


def wanted_keys(keys: pd.DataFrame, series: Hashable) -> dict[Hashable, Hashable]:
    """The value of each key in the id ``series``; an empty dict if that is not a valid id."""
    values = series if isinstance(series, tuple) else (series,)
    is_id = len(values) == keys.shape[1] and all(map(pd.api.types.is_scalar, values))
    return dict(zip(keys, values)) if is_id else {}


def equals(key: pd.Series, value: object) -> np.ndarray:
    """Where a key column has this value. A missing key equals nothing."""
    return (key == value).to_numpy(bool, na_value=False)
