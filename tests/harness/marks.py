"""Marks that several test files use."""

import pytest

# For a scenario in which a database would show nothing more.
in_a_directory = pytest.mark.parametrize("store", ["file"], indirect=True)
