"""PHP's own ways of ending."""

import pytest

from harness.files import record
from harness.fronts import C, joblock

WAYS = {
    "with_lock": "Joblock\\with_lock('job', $work);",
    "local handle": "function f($w) { $lock = Joblock\\Lock::acquire('job'); $w(); } f($work);",
    "global handle": "$lock = Joblock\\Lock::acquire('job'); $work();",
    "finally": "$l = Joblock\\Lock::acquire('job'); try { $work(); } finally { $l->release(); }",
    "shutdown function": """$l = Joblock\\Lock::acquire('job');
        register_shutdown_function(fn () => $l->release()); $work();""",
    "never stored": "if (!Joblock\\Lock::acquire('job')) exit; $work();",
    "static handle": "class A { static $l; } A::$l = Joblock\\Lock::acquire('job'); $work();",
    "single_instance": "Joblock\\single_instance('job'); $work();",
}
ENDINGS = {
    "exit-0": ("exit(0);", 0, None),
    "bare-exit": ("echo 'bye'; exit;", 0, None),
    "die-text": ("@fopen('/no/such/file', 'r') or die(\"cannot open\\n\");", 0, "cannot open"),
    "die-blank": ("die(PHP_EOL);", 0, None),
    "exception-handler": (
        "set_exception_handler('is_object'); throw new TypeError('no');",
        0,
        "TypeError: no",
    ),
    "exception-handler-that-dies": (
        "set_exception_handler(fn () => die('sorry')); throw new TypeError('no');",
        0,
        "TypeError: no",
    ),
    "caught-beside-a-handler": (
        "set_exception_handler('is_object'); try { throw new Error; } catch (Error) {}",
        0,
        None,
    ),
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
@pytest.mark.parametrize("earlier", ["exit(4);", "throw new Error;", "die('no');"])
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


PRELUDE = """
    function take() { return Joblock\\Lock::acquire('job'); }
    function work($fails = true) { if ($fails) throw new Error('offline'); }
    class Guard {
        function __construct(public $lock) {}
        function __destruct() { ($this->lock ?? take())->release(); }
    }
    function guarded($work) { $guard = new Guard(take()); $work(); }
"""
# The error that is recorded, if any, for each place that a release can come from.
RELEASES = {
    "finally-through-a-call": (
        "$l = take(); try { work(); } finally { (fn () => $l->release())(); }",
        "offline",
    ),
    "finally-in-eval": (
        "$l = take(); eval('try { work(); } finally { $l->release(); }');",
        "offline",
    ),
    "finally-unset": ("$l = take(); try { work(); } finally { unset($l); }", "offline"),
    "finally-after-a-catch": (
        "$l = take(); try { work(); } catch (Error $e) {} finally { $l->release(); }",
        None,
    ),
    "finally-returning": ("$l = take(); try { return 1; } finally { $l->release(); }", None),
    "taken-in-finally": ("try { work(); } finally { take()->release(); }", None),
    "catch": (
        "$l = take(); try { work(); } catch (Error $e) { $l->release(); throw $e; }",
        "offline",
    ),
    "second-catch-after-a-return": (
        """$l = take(); try { return work(); }
           catch (Exception $e) {} catch (TypeError | Error $f) { $l->release(); }""",
        "offline",
    ),
    "after-a-catch": ("$l = take(); try { work(); } catch (Error $e) {} $l->release();", None),
    "after-a-retry": (
        """$l = take();
           foreach ([true, false] as $fails) { try { work($fails); break; } catch (Error $e) {} }
           $l->release();""",
        None,
    ),
    "taken-in-a-catch": (
        """try { work(); } catch (Error $e) {
               $l = take(); try { work(); } catch (Error $f) {} $l->release();
           }""",
        None,
    ),
    "destructor": ("try { guarded('work'); } catch (Error) {}", "an exception ended"),
    "destructor-after-a-catch": (
        "guarded(function () { try { work(); } catch (Error) {} });",
        None,
    ),
    "destructor-at-exit-0": ("guarded(fn () => exit);", None),
    "destructor-at-exit-4": ("guarded(fn () => exit(4));", "exit code 4"),
    "taken-in-a-destructor": ("(function () { $guard = new Guard(null); work(); })();", None),
    "exception-handler": (
        "$l = take(); set_exception_handler(fn ($e) => $l->release()); work();",
        "offline",
    ),
    "exception-handler-without-parameter": (
        "$l = take(); set_exception_handler(fn () => $l->release()); work();",
        "offline",
    ),
    "taken-in-the-exception-handler": (
        "set_exception_handler(fn ($e) => take()->release()); work();",
        None,
    ),
}
OPTIMISED = ["opcache.enable_cli=1", "opcache.file_update_protection=0"]


@pytest.mark.parametrize("settings", [[], OPTIMISED], ids=["plain", "optimised"])
@pytest.mark.parametrize(("source", "error"), RELEASES.values(), ids=RELEASES)
def test_wherever_the_release_comes_from(php, directory, settings, source, error):
    php(f"{PRELUDE} (function () {{ {source} }})();", settings=settings)
    assert record(directory)["status"] == ("failed" if error else "complete")
    assert (error or "") in record(directory).get("error", "")


@pytest.mark.parametrize("argument", ["$lock", "[$lock]", "fn () => $lock", "new Guard($lock)"])
def test_a_caught_exception_does_not_keep_the_lock(php, argument):
    source = f"""{PRELUDE}
        function job() {{ $lock = take(); work({argument}); }}
        try {{ job(); }} catch (Error $kept) {{}}
        echo Joblock\\status('job')['status'], ' ';
        try {{ work('shown again'); }} catch (Error $e) {{ echo $e->getTrace()[0]['args'][0]; }}
    """
    assert php(source, settings=["zend.exception_ignore_args=0"]).stdout == "failed shown again"


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_output_is_the_trace_without_arguments(php, directory, way):
    source = f"""
        function connect($password) {{ throw new LogicException('refused'); }}
        $work = function () {{
            try {{ connect("s3cret): (\\n"); }}
            catch (Exception $cause) {{ throw new DomainException('no bank', 0, $cause); }}
        }};
        {way}
    """
    php(source, settings=["zend.exception_ignore_args=0"])
    output = joblock("log", "job", "--store", directory).stdout
    assert "LogicException: refused in " in output
    assert "script.php(5): connect()\n" in output
    assert "\nNext DomainException: no bank in " in output
    assert "s3cret" not in output
    assert record(directory)["error"] == "DomainException: no bank"


JIT = [*OPTIMISED, "opcache.jit=function", "opcache.jit_buffer_size=16M"]
any_engine = pytest.mark.parametrize("settings", [[], JIT], ids=["plain", "jit"])


@any_engine
@pytest.mark.parametrize("way", ["with_lock", "global handle", "single_instance"])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("pcntl_async_signals(true);", ""),
        ("declare(ticks=1);", ""),
        ("", "pcntl_signal_dispatch();"),
    ],
    ids=["async", "ticks", "dispatch"],
)
def test_exit_0_in_a_signal_handler_completes_only_a_daemon(
    php, directory, settings, way, first, then
):
    source = f"""{first}
        pcntl_signal(SIGTERM, fn () => exit(0));
        $work = function () {{ exec('kill ' . getmypid()); for (;;) {{ {then} usleep(1); }} }};
        {WAYS[way]}
    """
    assert php(source, settings=settings).returncode == 0
    expected = None if way == "single_instance" else "cut short by an exit in a signal handler"
    assert record(directory).get("error") == expected


def test_a_signal_handler_that_returns_changes_nothing(php, directory):
    php("""
        pcntl_async_signals(true);
        pcntl_signal(SIGTERM, fn () => $GLOBALS['stop'] = true);
        Joblock\\with_lock('job', function () {
            for (exec('kill ' . getmypid()); empty($GLOBALS['stop']); usleep(1));
            exit(0);
        });
    """)
    assert record(directory)["status"] == "complete"


@any_engine
@pytest.mark.parametrize("ending", ["die('no');", "throw new Error('no');"])
def test_an_ending_is_seen_in_any_engine(php, directory, settings, ending):
    source = f"set_exception_handler('is_object'); Joblock\\single_instance('job'); {ending}"
    assert php(source, settings=settings).stderr == ""
    assert record(directory)["error"].endswith("no")


@any_engine
@pytest.mark.parametrize("namespace", ["", "namespace App;"], ids=["global", "namespaced"])
def test_a_lock_that_is_never_stored_lasts_the_request(php, settings, namespace):
    never_stored = [
        "@;",
        "if (!@) exit;",
        "if (@) echo '';",
        "@ or exit;",
        "@ ?? exit;",
        "@ ?: throw new Error;",
        "$won = null !== @;",
        "$won = (bool) @;",
        "if (is_null(@) || $argc > 9) exit;",
        "(fn (): ?\\Joblock\\Lock => @)() or exit;",
        "is_object(@) or exit;",
        "if (!@?->held()) exit;",
        "$number = @->runNumber();",
        "if (!($argc < 9 ? @ : strlen($argv[0]) > 1)) exit;",
        "if (!($argc > 9 ? true : @)) exit;",
    ]
    stored = [
        "$l = @; $l = null;",
        "$l = @ ?? exit; unset($l);",
        "if ($l = @) unset($l);",
        "$l = $argc < 9 ? @ : !strlen($argv[0]); unset($l);",
        "is_null((fn ($l) => 1)(@));",
        "@?->release();",
    ]
    lines = [
        use.replace("@", f"\\Joblock\\Lock::acquire('job{number}')")
        + f" echo \\Joblock\\status('job{number}')['status'], ' ';"
        for number, use in enumerate(never_stored + stored)
    ]
    states = php("\n".join([namespace, *lines]), settings=settings).stdout.split()
    assert states == ["running"] * len(never_stored) + ["complete"] * len(stored)


PROMISES = """
    namespace GuzzleHttp\\Promise { interface PromiseInterface {} }
    namespace {
        class Promise implements GuzzleHttp\\Promise\\PromiseInterface {
            function __construct(private string $state) {}
            function getState() { return $this->state; }
        }
        function finished() { $fiber = new Fiber('time'); $fiber->start(); return $fiber; }
        try { Joblock\\with_lock('job', fn () => %s); }
        catch (Joblock\\LockException) { echo 'refused'; }
    }
"""


@pytest.mark.parametrize(
    ("value", "is_pending"),
    [
        ("new Fiber('time')", True),
        ("finished()", False),
        ("new Promise('pending')", True),
        ("new Promise('fulfilled')", False),
        ("[1, new Promise('pending')]", True),
        ("[1, new Promise('fulfilled')]", False),
    ],
)
def test_work_that_is_handed_back_unfinished_is_refused(php, directory, value, is_pending):
    assert php(PROMISES % value).stdout == ("refused" if is_pending else "")
    assert record(directory)["status"] == ("failed" if is_pending else "complete")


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


@pytest.mark.parametrize(
    ("fiber", "then", "ending"),
    [
        ("$l = take(); Fiber::suspend();", "exit;", "failed"),
        ("$l = take(); try { Fiber::suspend(); } finally { $l->release(); }", "", "failed"),
        ("guarded('Fiber::suspend');", "unset($fiber);", "failed"),
        ("$GLOBALS['l'] = take(); Fiber::suspend();", "", "failed"),
        ("$GLOBALS['l'] = take(); Fiber::suspend();", "unset($fiber);", "failed"),
        ("static $l; $l = take(); Fiber::suspend();", "exit;", "failed"),
        ("Fiber::suspend();", "(function () { $l = take(); exit; })();", "failed"),
        ("$GLOBALS['l'] = take(); Fiber::suspend();", "$fiber->resume();", "complete"),
        ("$GLOBALS['l'] = take(); Fiber::suspend();", "$l->release();", "complete"),
        ("Fiber::suspend();", "unset($fiber); $l = take();", "complete"),
        ("Fiber::suspend();", "Joblock\\single_instance('job');", "complete"),
        ("try { Fiber::suspend(); } finally { take()->release(); }", "", "complete"),
    ],
)
def test_a_handle_is_not_complete_if_a_fiber_was_cut_off(php, directory, fiber, then, ending):
    php(f"{PRELUDE} $fiber = new Fiber(function () {{ {fiber} }}); $fiber->start(); {then}")
    assert record(directory)["status"] == ending
