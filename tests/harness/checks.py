"""What tests ask of a result."""

from harness.fronts import ERROR


def assert_error(result, *words):
    assert (result.ran, result.returncode) == (False, ERROR), result
    assert all(word in result.stderr for word in words), result.stderr
    assert "s3cret" not in result.stderr
