"""PHP's own ways of ending."""

import pytest

from harness.files import record
from harness.fronts import C

WAYS = {
    "with_lock": "Joblock\\with_lock('job', $work);",
    "local handle": "function f($w) { $lock = Joblock\\Lock::acquire('job'); $w(); } f($work);",
    "global handle": "$lock = Joblock\\Lock::acquire('job'); $work();",
    "finally": "$l = Joblock\\Lock::acquire('job'); try { $work(); } finally { $l->release(); }",
    "single_instance": "Joblock\\single_instance('job'); $work();",
}
ENDINGS = {
    "exit-0": ("exit(0);", 0, None),
    "exit-text": ("exit('bye');", 0, None),
    "exit-4": ("exit(4);", 4, "exit code 4"),
    "throw": ("throw new TypeError('no');", 255, "TypeError: no"),
    "time-limit": ("set_time_limit(1); for (;;);", 255, "Maximum execution time"),
    "memory-limit": (
        "ini_set('memory_limit', '8M'); str_repeat('x', 1 << 26);",
        255,
        "Allowed memory",
    ),
    "compile-error": ("eval('class A {} class A {}');", 255, "Cannot "),
    "mere-warning": ("@file('/no/such/file');", 0, None),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(("work", "code", "error"), ENDINGS.values(), ids=ENDINGS)
def test_the_record_and_the_exit_code(php, directory, way, work, code, error):
    assert php(f"$work = function () {{ {work} }}; {way}").returncode == code
    assert record(directory)["status"] == ("failed" if error else "complete")
    assert (error or "") in record(directory).get("error", "")


@pytest.mark.parametrize("way", ["with_lock", "local handle", "finally"])
@pytest.mark.parametrize("earlier", ["exit(4);", "throw new Error;"])
@pytest.mark.parametrize(("work", "ending"), [("", "complete"), ("exit(5);", "failed")])
def test_a_run_in_a_shutdown_function_has_its_own_ending(
    php, directory, way, earlier, work, ending
):
    run = f"$work = function () {{ {work} }}; {WAYS[way]}"
    php(f"register_shutdown_function(function () {{ {run} }}); {earlier}")
    assert record(directory)["status"] == ending


def test_a_fatal_error_releases_before_shutdown_functions_run(php):
    result = php("""
        register_shutdown_function(fn () => print Joblock\\status('job')['status']);
        Joblock\\with_lock('job', fn () => eval('class A {} class A {}'));
    """)
    assert result.stdout == "failed"


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("$l = take(); try { throw new Error; } finally { (fn () => $l->release())(); }", "failed"),
        (
            "$l = take(); try { throw new Error; } catch (Error) {} finally { $l->release(); }",
            "complete",
        ),
        ("$l = take(); try { return 1; } finally { $l->release(); }", "complete"),
        ("try { throw new Error; } finally { take()->release(); }", "complete"),
    ],
    ids=["through-a-call", "caught", "returning", "taken-afterwards"],
)
def test_a_release_in_finally(php, directory, source, ending):
    php(f"function take() {{ return Joblock\\Lock::acquire('job'); }} {source}")
    assert record(directory)["status"] == ending


@pytest.mark.parametrize(
    ("handler", "code"),
    [("exit(7)", 7), ("throw new Error", 255), ("eval('class A {} class A {}')", 255)],
)
def test_a_signal_handler_can_end_a_wait(php, directory, handler, code):
    holder = C.hold("job", store=directory)
    result = php(f"""
        pcntl_async_signals(true);
        pcntl_signal(SIGALRM, fn () => {handler});
        pcntl_alarm(1);
        Joblock\\with_lock('job', fn () => print 'ran', wait: INF);
    """)
    assert (result.returncode, result.stdout, record(directory)["pid"]) == (code, "", holder.pid)


FIBER = """
    $fiber = new Fiber(fn () => Joblock\\with_lock('job', fn () => Fiber::suspend()));
    $fiber->start();
    echo Joblock\\status('job')['status'], ' ';
"""


@pytest.mark.parametrize(
    ("then", "output", "error"),
    [
        ("$fiber->resume(); echo Joblock\\status('job')['status'];", "complete", None),
        ("unset($fiber); echo Joblock\\status('job')['status'];", "failed", "abandoned"),
        ("", "", "abandoned"),
        ("eval('class A {} class A {}');", "", "Cannot "),
    ],
    ids=["resumed", "dropped", "left", "fatal-elsewhere"],
)
def test_a_suspended_fiber(php, directory, then, output, error):
    assert php(FIBER + then).stdout == f"running {output}"
    assert record(directory)["status"] == ("failed" if error else "complete")
    assert (error or "") in record(directory).get("error", "")
