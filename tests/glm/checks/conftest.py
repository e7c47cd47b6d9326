import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def from_r():
    """The results of tests/r/checks.R."""
    return json.loads((Path(__file__).parents[2] / "r" / "checks.json").read_text())


@pytest.fixture
def pyplot():
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")
