"""A network as plain data, and what is decided before it is trained."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from skts.neural.columns import ColumnRoles
from skts.neural.rows import TrainingRows
from skts.neural.scaling import Scaling
from skts.neural.selection import fit_scaling
from skts.neural.settings import Architecture, Schedule, UpdateRule, check_share
from skts.validation import MAX_CELLS, check_choice, check_flag, check_int

_VALIDATION_FRACTION = 0.1


@dataclass(frozen=True)
class Network:
    """All that is needed to predict, or to build the Keras model again."""

    architecture: Architecture
    rule: UpdateRule
    schedule: Schedule
    scaling: Scaling
    weights: np.ndarray
    """All the trained weights as one flat vector, which is empty before training."""
    sample_shape: tuple[int, ...]
    """The shape of one row of ``X``."""


def plan(
    model: BaseEstimator,
    rows: TrainingRows,
    validation: TrainingRows | None,
    sample_shape: tuple[int, ...],
) -> tuple[Network, TrainingRows, TrainingRows]:
    """The untrained network that ``model`` asks for, its training rows and validation rows."""
    rule = UpdateRule.of(model)
    most = MAX_CELLS if model.max_samples is None else model.max_samples
    check_int("max_samples", most, most=MAX_CELLS)
    # A stateful network carries its state from row to row, so it cannot skip any.
    if not check_flag("stateful", model.stateful):
        rows = rows.known().sample(most)
        validation = validation and validation.known().sample(most)
    training, share = rows, model.validation_fraction
    if validation is None and share is None:
        training, validation = rows.split(_VALIDATION_FRACTION if model.early_stopping else 0)
    elif validation is None:
        training, validation = rows.split(check_share("validation_fraction", share))
    # By default the linear path is fitted to the held-out rows too: it has too few weights to
    # overfit, and the latest rows matter most.
    linear_rows = (rows if share is None and model.linear_path else training).known()
    schedule = Schedule.of(model, len(training))
    if hasattr(model, "feature_names_in_"):
        columns = ColumnRoles.of_names(model.feature_names_in_, rows.y.shape[1])
    else:
        columns = ColumnRoles.of_array(*sample_shape)
    check_choice("scaling", model.scaling, ("auto", "window", "standard"))
    scaling = fit_scaling(linear_rows, columns, model.scaling, schedule.linear_path, rule.is_robust)
    features = scaling.window.feature_columns(columns) if scaling.window else columns
    architecture = Architecture.of(model, features, len(scaling.center), rows.y.shape[1])
    network = Network(architecture, rule, schedule, scaling, np.empty(0, np.float32), sample_shape)
    return network, training, validation
