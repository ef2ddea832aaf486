"""Run every example in the manual."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTIONAL = r"^(?:from|import) (lightgbm|mlflow|optuna|shap|xgboost)\b"
matplotlib.use("agg")


def case(page):
    uses_keras = any("Keras" in block for block in BLOCK.findall(page.read_text()))
    marks = [pytest.mark.xdist_group("keras")] if uses_keras else []
    if "Client(" in page.read_text():
        marks = [pytest.mark.xdist_group("cluster")]  # Two schedulers would want the same port.
    return pytest.param(page, uses_keras, id=page.name, marks=marks)


@pytest.mark.parametrize(
    ("page", "uses_keras"), [case(p) for p in PAGES if BLOCK.search(p.read_text())]
)
@pytest.mark.filterwarnings("ignore:.*Any type hint is inferred")  # MLflow, of its own types.
def test_page(page, uses_keras, tmp_path, monkeypatch):
    if uses_keras:
        pytest.importorskip("tensorflow")
    if any("ChronosForecaster(" in block for block in BLOCK.findall(page.read_text())):
        pytest.importorskip("chronos")
    for package in re.findall(OPTIONAL, page.read_text(), re.MULTILINE):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), namespace)


def test_main_example_beats_the_seasonal_naive_forecast(capsys):
    result = runpy.run_path(str(ROOT / "docs/examples/tune_co2.py"))
    assert result["error"] < result["naive_error"]
    assert "2002-12-01" in capsys.readouterr().out


@pytest.mark.parametrize("file", [None, "PJM_Load_hourly.csv"])
def test_hourly_example_beats_the_seasonal_naive_forecasts(file, shared_data):
    example = runpy.run_path(str(ROOT / "docs/examples/hourly_load.py"))
    y = example["read"](shared_data(file), "%d/%m/%y %H:%M") if file else example["simulate"]()
    errors = example["evaluate"](y)
    assert min(errors, key=errors.get) == "calendar and lags"
