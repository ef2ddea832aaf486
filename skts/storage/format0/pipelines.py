"""PipelineForecaster in format 0."""

from types import SimpleNamespace
from typing import Any

from skts.storage.plain import build


def _pipeline(old: dict[str, Any]) -> None:
    engine: Any = old.get("_engine")
    if hasattr(engine, "encoder"):
        encoder = dict(vars(engine.encoder))
        if "_inputs" in encoder:
            encoder["_inputs"] = (*encoder["_inputs"], {})
        engine.encoder = build("Encoder", **encoder)
    if hasattr(engine, "lags"):
        old["_engine"] = _lag_engine(vars(engine))


def _lag_engine(old: dict[str, Any]) -> Any:
    """In 0.1.0 the engine held the names of the table's columns. Now its ``LagTable`` does."""
    lags, names = old.pop("lags"), old.pop("names")
    n_lags, categories = vars(lags)["_width"] * (1 + len(old["past"])), old["models"][0].categories
    columns = build("TableColumns", names=names, n_lags=n_lags, categories=categories)
    old["models"] = [_table_model(model, columns) for model in old["models"]]
    table = build("LagTable", lags=lags, columns=columns)
    return build("LagEngine", **old, table=table)


def _table_model(old: SimpleNamespace, columns: SimpleNamespace) -> Any:
    """In 0.1.0 either all the table steps took frames, or none did. Now each says so itself."""
    steps = [
        build("TableStep", name=name, estimator=step, takes_array=old.names is None)
        for name, step in old.steps
    ]
    names = columns.names if len(steps) == 1 else None
    parts = {"columns": columns, "steps": steps, "names_out": names, "levels": None}
    return build("TableModel", **parts)


UPGRADES = {"PipelineForecaster": _pipeline}
