"""Keep the networks, doctests included, in one test process, or skip them without TensorFlow."""

import os
from importlib.util import find_spec

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The test processes fill the cores already.
collect_ignore = [] if find_spec("tensorflow") else ["skts/neural"]


def pytest_addoption(parser):
    parser.addoption("--redraw", action="store_true", help="save the manual's pictures again")
    parser.addoption("--fail-on-skip", action="store_true", help="fail if any test is skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "neural" in item.path.parts:
            item.add_marker(pytest.mark.xdist_group("keras"))
        if "shared_data" in getattr(item, "fixturenames", ()):
            item.extra_keyword_matches.add("shared_data")  # So that -k can select these tests.


def pytest_sessionfinish(session):
    results = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("fail_on_skip") and results and results.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
