"""`Lock::current` is the fiber's own run, or that of whoever started the fiber."""

import pytest

HELPERS = """
    function slot() { return Joblock\\Lock::current('job')?->slot() ?? 0; }
    function inFiber($work) { $fiber = new Fiber($work); $fiber->start(); return $fiber; }
"""


@pytest.mark.parametrize(
    "holding",
    [
        "Joblock\\with_lock('job', $work, slots: 2);",
        "$lock = Joblock\\Lock::acquire('job', slots: 2); $work(); $lock->release();",
    ],
)
def test_each_fiber_has_its_own_run_and_a_stranger_has_none(php, holding):
    source = f"""{HELPERS}
        $work = function () {{ Fiber::suspend(); echo slot(), inFiber('slot')->getReturn(), ' '; }};
        $job = function () use ($work) {{ {holding} }};
        $jobs = [inFiber($job), inFiber($job)];
        echo slot(), inFiber('slot')->getReturn(), ' ';
        foreach ($jobs as $fiber) $fiber->resume();
    """
    assert php(source).stdout == "00 11 22 "


def test_a_fiber_has_the_scripts_run(php):
    source = f"{HELPERS} Joblock\\with_lock('job', fn () => print(inFiber('slot')->getReturn()));"
    assert php(source).stdout == "1"
