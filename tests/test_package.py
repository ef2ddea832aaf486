"""The layout, what importing costs, and the data sets."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skts
from skts.datasets import load_co2, load_covid_ukraine, load_sunspots

ROOT = Path(skts.__file__).parent
LAYERS = [
    "storage", "estimator", "hints", "arrays", "parsing", "validation", "parallel", "clock",
    "history", "distributions", "compiled", "seasons", "base", "adjust", "preprocessing",
    "pipeline", "forecasters", "diagnostics", "neural", "evaluation", "compose", "datasets",
    "plotting", "cluster", "warming", "upgrade", "__init__",
]  # fmt: skip


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_up_the_layers_and_are_public():
    for path in ROOT.rglob("*.py"):
        layer = LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
        for parts in imports(path):
            if parts[0] == "skts":
                assert parts[1] in LAYERS[: layer + 1], f"{path} imports {'.'.join(parts)}"
            if parts[0] == "sklearn":
                assert not any(part.startswith("_") for part in parts), f"{path} imports {parts}"


def test_no_modules_import_each_other_in_a_cycle():
    modules = {
        ("skts", *path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
    }

    def source_of(parts):
        """The module, or else the package, that an imported name comes from."""
        heads = (tuple(parts[:size]) for size in range(len(parts), 0, -1))
        return next(m for head in heads for m in (head, (*head, "__init__")) if m in modules)

    graph = {
        module: {source_of(parts) for parts in imports(path) if parts[0] == "skts"}
        for module, path in modules.items()
    }
    assert ("skts", "base", "runner") in graph["skts", "base", "fitting"]
    TopologicalSorter(graph).prepare()


def test_heavy_libraries_load_only_when_needed():
    program = """
import sys, skts, skts.datasets, skts.plotting
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
pipe = make_pipeline(skts.Differencer(), skts.LagFeaturizer(), Ridge())
skts.compare({"ridge": skts.PipelineForecaster(pipe)}, None, range(40), horizon=2)
skts.KerasLSTMRegressor()
print(*{"tensorflow", "numba", "statsmodels", "matplotlib"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout.split() == []


@pytest.mark.parametrize(
    ("load", "first", "last"),
    [
        (load_co2, "1958-03-01", "2001-12-01"),
        (load_sunspots, "1700-01-01", "2008-01-01"),
        (load_covid_ukraine, "2020-12-21", "2021-01-15"),
    ],
)
def test_data_sets_are_regular_and_whole(load, first, last):
    y = load()
    assert y.index.freq is not None and y.notna().all()
    assert [str(time.date()) for time in y.index[[0, -1]]] == [first, last]


def test_no_class_name_is_used_twice():
    nodes = (node for path in ROOT.rglob("*.py") for node in ast.parse(path.read_text()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
