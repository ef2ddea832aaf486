"""Run one function on many items through joblib, in batches, with a progress bar."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn import config_context, get_config
from tqdm import tqdm

from skts.validation import check_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

SECONDS_BEFORE_PROGRESS = 2
_BATCHES_PER_JOB = 12
_LARGEST_BATCH = 500
_HIDDEN = ContextVar("hidden", default=False)


def is_watched() -> bool:
    """Whether stderr goes to a terminal or a notebook, and not to a log."""
    return bool(sys.stderr) and (sys.stderr.isatty() or "ipykernel" in sys.modules)


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[tqdm]:
    """A bar that shows once the work is slow. With no label, the bars inside it stay hidden too."""
    token = _HIDDEN.set(_HIDDEN.get() or label is None)
    style = {"delay": SECONDS_BEFORE_PROGRESS, "leave": False}
    try:
        with tqdm(
            desc=label, total=total, disable=_HIDDEN.get() or not is_watched(), **style
        ) as bar:
            yield bar
    finally:
        _HIDDEN.reset(token)


def map_in_batches(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str | None,
    prefer: str | None = None,
) -> list[Result]:
    """The result for each item. ``label`` is that of the progress bar, if there is to be one.

    ``prefer="threads"`` suits a function that spends its time in compiled code.
    """
    check_jobs(n_jobs)
    if len(items) < 2:
        with progress_bar(None, 1) if label is None else nullcontext():
            return list(map(function, items))
    count = max(_BATCHES_PER_JOB * effective_n_jobs(n_jobs), len(items) // _LARGEST_BATCH)
    edges = np.linspace(0, len(items), min(count, len(items)) + 1).astype(int)
    # Not scikit-learn's Parallel, whose threads each reset the process's warning filters.
    batches = Parallel(n_jobs, return_as="generator", prefer=prefer)(
        delayed(_run_batch)(function, items[first:stop], get_config(), os.getpid())
        for first, stop in pairwise(edges)
    )
    results: list[Result] = []
    raised: dict[Any, None] = {}
    with progress_bar(label, len(items)) as bar:
        for some, their_warnings in batches:
            results += some
            raised |= dict.fromkeys(their_warnings)
            bar.update(len(some))
    for message, kind in raised:
        warnings.warn(message, kind, stacklevel=2)
    return results


def _run_batch(
    function: Callable[[Item], Result], items: Sequence[Item], config: dict[str, Any], caller: int
) -> tuple[list[Result], list[tuple[str, type[Warning]]]]:
    """The results, and the warnings that another process would hide."""
    # Catching warnings changes the whole process, so only a worker that is alone in one may.
    alone = os.getpid() != caller and threading.current_thread() is threading.main_thread()
    catching: Any = (
        warnings.catch_warnings(record=True, action="default") if alone else nullcontext([])
    )
    with catching as raised, config_context(**config):
        results = list(map(function, items))
    return results, [(str(warning.message), warning.category) for warning in raised]
