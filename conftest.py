"""Keep the networks, doctests included, in one test process, or skip them without TensorFlow."""

import os
from importlib.util import find_spec

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The test processes fill the cores already.
collect_ignore = [] if find_spec("tensorflow") else ["skts/neural"]


def pytest_addoption(parser):
    parser.addoption("--redraw", action="store_true", help="save the manual's pictures again")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "neural" in item.path.parts:
            item.add_marker(pytest.mark.xdist_group("keras"))
