"""Run the code on every page of the manual, and check the output that the page shows.

A ``python`` block is run, and a ``pycon`` block is a doctest. A picture right after a block is the
figure that the block leaves open: ``pytest tests/test_docs.py --redraw`` saves it again.
"""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^```(?P<kind>python|pycon)\n(?P<code>.*?)^```(?:\n\n!\[[^\]]*\]\((?P<picture>[^)]*)\))?",
    re.MULTILINE | re.DOTALL,
)
DECIMAL = re.compile(r"-?\d+\.(\d+)")
OPTIONAL = re.compile(r"(?:from|import) (lightgbm|mlflow|optuna|shap|xgboost)\b")
EXTRAS = {"Keras": "tensorflow", "ChronosForecaster(": "chronos"}
plt.switch_backend("agg")


class RoundingChecker(doctest.OutputChecker):
    """Allow one unit in the last decimal, since another machine may round the other way."""

    def check_output(self, want, got, optionflags):
        shown = DECIMAL.finditer(want)

        def as_shown(made):
            number = next(shown, made)
            unit = 10.0 ** -max(len(number[1]), len(made[1]))
            return number[0] if abs(float(number[0]) - float(made[0])) < 1.5 * unit else made[0]

        return super().check_output(want, DECIMAL.sub(as_shown, got), optionflags)


def code_of(page):
    return "".join(block["code"] for block in BLOCK.finditer(page.read_text()))


def case(page):
    # Two Dask schedulers would want the same port.
    groups = {"Keras": "keras", "Client(": "cluster"}
    marks = [pytest.mark.xdist_group(groups[word]) for word in groups if word in code_of(page)]
    return pytest.param(page, id=page.name, marks=marks[:1])


def run_block(block, page, namespace):
    line = block.string.count("\n", 0, block.start("code"))
    if block["kind"] == "python":
        exec(compile("\n" * line + block["code"], page, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(block["code"], {}, page.name, str(page), line)
    test.globs = namespace
    runner = doctest.DocTestRunner(RoundingChecker(), False, doctest.NORMALIZE_WHITESPACE)
    report = []
    runner.run(test, out=report.append, clear_globs=False)
    assert not runner.failures, "".join(report)


def save(figure, path):
    """Write a PNG with a palette, which is a third of the size."""
    figure.savefig(path, dpi=100)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)


@pytest.mark.parametrize("page", [case(page) for page in PAGES if code_of(page)])
@pytest.mark.filterwarnings("ignore:.*Any type hint is inferred")  # MLflow, of its own types.
@pytest.mark.filterwarnings("ignore:codecs.open:DeprecationWarning:mlflow")
def test_page(page, tmp_path, monkeypatch, pytestconfig):
    code = code_of(page)
    for package in OPTIONAL.findall(code) + [EXTRAS[word] for word in EXTRAS if word in code]:
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(page.read_text()):
        run_block(block, page, namespace)
        if block["picture"] and plt.get_fignums() and pytestconfig.getoption("redraw"):
            save(plt.gcf(), page.parent / block["picture"])
        plt.close("all")


@pytest.mark.parametrize(
    ("got", "is_accepted"),
    [("a 1.25", True), ("a 1.26", True), ("a 1.27", False), ("a 1.3", False), ("b 1.25", False)],
)
def test_only_the_last_decimal_of_an_output_may_differ(got, is_accepted):
    assert RoundingChecker().check_output("a 1.25", got, 0) == is_accepted
