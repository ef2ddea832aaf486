import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def shared_data():
    """The path of a public data file that the project may not ship, from $SKTS_DATA."""
    folder = Path(os.environ.get("SKTS_DATA", Path(__file__).parents[2] / "shared" / "data"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"{name} is not shipped; set SKTS_DATA to a folder that holds it")
        return folder / name

    return find
