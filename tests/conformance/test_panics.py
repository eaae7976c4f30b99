"""A Rust panic fails the run, and goes on unchanged."""

import pytest

from harness.fronts import RUST, SHELL, await_server

PANICKED = 101


@pytest.mark.parametrize(
    ("how", "error"),
    [
        ("with_lock", "panicked: the bank is offline"),
        ("handle", "panicked"),
        ("single_instance", f"exit code {PANICKED}"),
    ],
)
def test_a_panic_fails_the_run(store, how, error):
    holder = RUST.hold("job", how=how, store=store)
    assert holder.finish("panic the bank is offline") == PANICKED
    assert holder.errors.count("the bank is offline") == 1
    await_server(store)
    status = SHELL.status("job", store=store)
    assert (status["status"], status["failures"], status["error"]) == ("failed", 1, error)
    assert SHELL.runs("job", store=store)
