"""Marks that several test files use."""

from typing import Any

import pytest

from harness.fronts import FORKING, FRONTS, C

# For a scenario in which a database would show nothing more.
in_a_directory = pytest.mark.parametrize("store", ["file"], indirect=True)
# For a scenario with a bare `fork`, or closed descriptors. Node has neither.
without_node = pytest.mark.parametrize("library", FORKING, ids=repr)


def cases_of_core(name: str, cases: dict[str, Any]) -> pytest.MarkDecorator:
    """For a table of inputs that core alone judges, by their ids. It also sets `front`.

    Every front end is given the first, which shows that it reaches core. C is given the rest.
    """
    first, *rest = cases
    pairs = [(front, first) for front in FRONTS] + [(C, case) for case in rest]
    parameters = [pytest.param(front, cases[case], id=f"{front}-{case}") for front, case in pairs]
    return pytest.mark.parametrize(("front", name), parameters)
