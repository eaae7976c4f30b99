"""`--time-limit` ends the job and everything that it started."""

import time

from harness.fronts import SHELL
from harness.process import is_alive

# Each lives only as long as the test's pipe, even if it has left the process group.
WAITS = "sh -c 'echo $$; exec cat <&9'"


def test_descendants_get_term_wherever_they_are(wrap, store):
    script = f"exec 9<&0; {WAITS} & setsid {WAITS} & (setsid {WAITS} &); echo $$; kill -STOP $$"
    wrapper = wrap("sh", "-c", script, options=["--time-limit=1s", "--kill-after=1h"])
    family = [wrapper.hear() for _ in range(4)]
    assert wrapper.wait() == 124
    assert not any(map(is_alive, family))
    status = SHELL.status("job", store=store)
    assert (status["status"], status["exit_code"]) == ("failed", 124)
    assert "time limit of 1s" in status["error"]


def test_the_lock_is_held_until_the_last_descendant_has_gone(wrap, store):
    tidy = "trap 'echo tidying; read _ <&9; exit' TERM; while :; do sleep 1; done"
    script = 'exec 9<&0; sh -c "$0" & wait'
    wrapper = wrap("sh", "-c", script, tidy, options=["--time-limit=1s", "--kill-after=1h"])
    assert wrapper.hear() == "tidying"
    assert not SHELL.runs("job", store=store)
    assert wrapper.finish("done") == 124


def test_kill_follows_the_grace_period(wrap):
    start = time.monotonic()
    script = f"trap '' TERM; exec 9<&0; setsid {WAITS} & wait"
    wrapper = wrap("sh", "-c", script, options=["--time-limit=1s", "--kill-after=0.5s"])
    stubborn = wrapper.hear()
    assert wrapper.wait() == 124
    assert time.monotonic() - start >= 1.5
    assert not is_alive(stubborn)


def test_a_job_that_is_in_time_is_left_alone(wrap):
    wrapper = wrap("sh", "-c", "sleep 600 & echo $!; exit 3", options=["--time-limit=1h"])
    straggler = wrapper.hear()
    assert wrapper.wait() == 3
    assert is_alive(straggler)


def test_children_from_before_the_job_are_spared(wrap):
    logger = ["sh", "-c", 'sleep 600 & echo $!; exec "$@"', "-"]
    wrapper = wrap("sleep", "600", options=["--time-limit=0.1s"], prefix=logger)
    stranger = wrapper.hear()
    assert wrapper.wait() == 124
    assert is_alive(stranger)
