"""Find the holidays that 0.2.0 stored by name alone, though names change between releases."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from skts.preprocessing.holidays import Events, in_each_language, read_events
from skts.validation import warn

_YEARS = np.datetime64("2001-01-01"), np.datetime64("2027-12-31")
_RENAMED = {
    "arafat_day": "day_of_arafah",
    "epifania_del_signore": "epifania",
    "pasqua_di_resurrezione": "pasqua",
    "tutti_i_santi": "ognissanti",
    "whit_monday": "pentecost_monday",
    "whit_sunday": "pentecost",
}
"""Names of the holidays package 0.80 that are unlike their later ones."""


def days_of_names(holidays: Any, names: set[str]) -> Events:
    """The days of the event of each name, in any language, or else of the one named most alike."""
    today = read_events(holidays, *_YEARS)
    for calendar in in_each_language(holidays) if names - set(today) else ():
        today = read_events(calendar, *_YEARS) | today
    found = {name: today[name] for name in names & set(today)}
    taken = {days.tobytes() for days in found.values()}
    free = {x.removeprefix("holiday_"): today[x] for x in today if today[x].tobytes() not in taken}
    for name in names - set(found):
        word = name.removeprefix("holiday_")
        for alike in get_close_matches(_RENAMED.get(word, word), free, 1):
            found[name] = free[alike]
    if lost := sorted(names - set(found)):
        warn(
            f"The holidays package has no days of {lost} in recent years. If it should, fit again."
        )
    return {name: days for name, days in found.items() if name != "holiday"}
