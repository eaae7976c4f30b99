"""A wrapper cannot lend more than it has."""

from harness.fronts import ERROR, C, joblock


def test_a_shared_run_is_not_lent_to_work_that_must_be_alone(directory):
    borrower = C.arguments("with_lock", "job", {"store": directory})
    result = joblock("run", "job", "--store", directory, "--shared", "--lend", "--", *borrower)
    assert (result.returncode, result.stdout) == (ERROR, "")
    assert "take --shared off" in result.stderr
