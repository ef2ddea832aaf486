"""The classes and fields of format 0 that have other names today."""

from typing import Any

from skts.storage.format0.holders import stand_in_for_moved

_CLASSES = {"skts.clock.ledger:Ledger": "skts.clock.lookup:LookupGrid"}
_FIELDS = {
    "skts.clock.grids:": {"origin": "anchor"},
    "skts.history.covariates:Covariates": {"gaps": "reads_holes"},
}
"""By what the path of a class begins with: each field's old name, and its new one."""

for _path in _CLASSES:
    stand_in_for_moved(_path)


def rename(data: Any) -> None:
    """Put today's names into the plain data of a stored form, in place."""
    if type(data) is dict:
        if (tag := data.get("@")) in _CLASSES:
            data["@"] = _CLASSES[tag]
        for start, names in _FIELDS.items():
            if tag is not None and tag.startswith(start):
                data.update({new: data.pop(old) for old, new in names.items() if old in data})
        data = list(data.values())
    if type(data) in (list, tuple):
        for item in data:
            rename(item)
