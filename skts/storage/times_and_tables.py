"""pandas' objects, and times, as plain data that every version of pandas reads."""

import datetime as dt
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

Description = tuple[str, dict[str, Any]]


def describe(value: Any) -> Description | None:
    """The name of a value's entry in ``BUILDERS``, and its arguments; None for any other value."""
    if isinstance(value, pd.Index):
        return _describe_index(value)
    if isinstance(value, pd.Series):
        return "series", {"values": pd.Index(value), "index": value.index, "name": value.name}
    if isinstance(value, pd.DataFrame):
        values = [pd.Index(column) for _, column in value.items()]
        return "frame", {"values": values, "index": value.index, "columns": value.columns}
    if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval):
        return "scalar", {"index": pd.Index([value])}
    if isinstance(value, pd.PeriodDtype):
        return "dtype", {"name": str(value)}
    if isinstance(value, pd.offsets.BaseOffset):
        return _describe_offset(value)
    if isinstance(value, dt.tzinfo):
        return _describe_zone(value)
    if type(value) in (dt.date, dt.time):
        return type(value).__name__, {"text": value.isoformat()}
    if type(value) is dt.timedelta:
        return "timedelta", {"microseconds": value // dt.timedelta(microseconds=1)}
    return None


def _describe_index(index: pd.Index) -> Description:
    parts: dict[str, Any]
    if isinstance(index, pd.MultiIndex):
        levels, codes = list(index.levels), [np.array(own) for own in index.codes]
        return "keys", {"levels": levels, "codes": codes, "names": list(index.names)}
    if isinstance(index, pd.RangeIndex):
        tag, parts = "range", {"start": index.start, "stop": index.stop, "step": index.step}
    elif isinstance(index, pd.DatetimeIndex):
        instants = (index if index.tz is None else index.tz_convert(None)).to_numpy()
        tag, parts = "times", {"instants": instants, "zone": index.tz, "freq": index.freq}
    elif isinstance(index, pd.PeriodIndex):
        tag, parts = "periods", {"ordinals": index.asi8, "dtype": index.dtype}
    elif isinstance(index, pd.IntervalIndex):
        tag, parts = "intervals", {"left": index.left, "right": index.right, "closed": index.closed}
    elif isinstance(index, pd.CategoricalIndex):
        tag = "categories"
        parts = {
            "codes": np.array(index.codes),
            "levels": index.categories,
            "ordered": index.ordered,
        }
    elif isinstance(index.dtype, np.dtype) or pd.api.types.is_string_dtype(index.dtype):
        tag, parts = "index", {"data": index.to_numpy()}
    else:
        tag, parts = (
            "index",
            {"data": index.to_numpy(object, na_value=None), "dtype": str(index.dtype)},
        )
    return tag, parts | {"name": index.name}


def _describe_offset(offset: pd.offsets.BaseOffset) -> Description | None:
    if getattr(pd.offsets, type(offset).__name__, None) is not type(offset):
        return None
    options = dict(offset.kwds)
    if (calendar := options.pop("calendar", None)) is not None:
        weekmask = "".join("01"[int(day)] for day in calendar.weekmask)
        options |= {"weekmask": weekmask, "holidays": np.array(calendar.holidays)}
    options |= {"normalize": True} if offset.normalize else {}
    return "offset", {"kind": type(offset).__name__, "n": offset.n, "options": options}


def _describe_zone(zone: dt.tzinfo) -> Description | None:
    """By the name that ``zoneinfo``, ``pytz`` or ``dateutil`` knows it by, or else its offset."""
    file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if (
        name := getattr(zone, "key", None)
        or getattr(zone, "zone", None)
        or (file and f"dateutil/{file}")
    ):
        return "zone", {"name": name}
    return None if (offset := zone.utcoffset(None)) is None else ("fixed zone", {"offset": offset})


def _times(
    instants: np.ndarray, zone: dt.tzinfo | None, freq: pd.offsets.BaseOffset | None, name: Hashable
) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(instants, name=name)
    times = times if zone is None else times.tz_localize("UTC").tz_convert(zone)
    return times if freq is None else pd.DatetimeIndex(times, freq="infer")


def _offset(kind: str, n: int, options: dict[str, Any]) -> pd.offsets.BaseOffset:
    if "holidays" in options:
        options = options | {"holidays": list(options["holidays"])}
    known = {name: getattr(pd.offsets, name) for name in pd.offsets.__all__}
    return known[kind](n, **options)


BUILDERS: dict[str, Callable[..., Any]] = {
    "index": lambda **parts: pd.Index(**parts, tupleize_cols=False),
    "keys": pd.MultiIndex,
    "range": pd.RangeIndex,
    "times": _times,
    "periods": lambda ordinals, dtype, name: pd.PeriodIndex.from_ordinals(
        ordinals, freq=dtype.freq, name=name
    ),
    "intervals": pd.IntervalIndex.from_arrays,
    "categories": lambda codes, levels, ordered, name: pd.Index(
        pd.Categorical.from_codes(codes, levels, ordered), name=name
    ),
    "series": lambda values, index, name: pd.Series(values.array, index, name=name),
    "frame": lambda values, index, columns: pd.DataFrame(
        {at: own.array for at, own in enumerate(values)}, index
    ).set_axis(columns, axis=1),
    "scalar": lambda index: index[0],
    "dtype": lambda name: pd.api.types.pandas_dtype(name),
    "offset": _offset,
    "zone": lambda name: pd.DatetimeIndex([], tz=name).tz,
    "fixed zone": lambda offset: dt.timezone(offset),
    "date": lambda text: dt.date.fromisoformat(text),
    "time": lambda text: dt.time.fromisoformat(text),
    "timedelta": dt.timedelta,
}
