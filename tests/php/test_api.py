"""What is particular to PHP's functions and classes."""

import pytest

from harness import stage
from harness.files import record
from harness.fronts import joblock
from harness.process import run


def test_values_and_exceptions_pass_through_as_the_same_objects(php, directory):
    result = php("""
        $value = new stdClass; $error = new DomainException("no such account \\xff");
        var_dump(Joblock\\with_lock('job', fn () => $value) === $value);
        var_dump(Joblock\\with_lock('job', fn () => false), Joblock\\status('job')['status']);
        try { Joblock\\with_lock('job', fn () => throw $error); }
        catch (DomainException $caught) { var_dump($caught === $error); }
    """)
    assert result.stdout.split() == [
        "bool(true)",
        "bool(false)",
        "string(8)",
        '"complete"',
        "bool(true)",
    ]
    assert record(directory)["error"] == "DomainException: no such account \ufffd"


def test_busy_in_each_form(php):
    result = php("""
        $lock = Joblock\\Lock::acquire('job');
        echo json_encode([
            Joblock\\with_lock('job', fn () => 'ran'),
            Joblock\\with_lock('job', fn () => 'ran', onBusy: fn ($held) => $held['status']),
            Joblock\\Lock::acquire('job'),
            Joblock\\single_instance('job'),
            [$lock->held(), $lock->release(), $lock->release(), $lock->held(), $lock->runNumber()],
        ]);
    """)
    assert result.stdout == '[null,"running",null,false,[true,null,null,false,1]]'


def test_every_kind_of_callable(php):
    result = php("""
        function with_lock() { return 'a'; }
        class Job {
            private function secret() { return 'b'; }
            static function open() { return 'c'; }
            function __invoke() { return Joblock\\with_lock('inner', [$this, 'secret']); }
        }
        function &shared() { static $value = 'd'; return $value; }
        foreach (['with_lock', new Job, 'Job::open', 'shared'] as $work) {
            echo Joblock\\with_lock('job', $work);
        }
    """)
    assert (result.stdout, result.stderr) == ("abcd", "")


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        ("Joblock\\with_lock('job', 'time', timeout: 5)", "Error", "$timeout"),
        ("Joblock\\with_lock('job', 'time', wait: [5])", "TypeError", "$wait"),
        (
            "Joblock\\with_lock('job', 'time', wait: 'soon')",
            "Joblock\\InvalidArgumentException",
            "wait",
        ),
        ("Joblock\\with_lock('job', 'time', slots: 'two')", "TypeError", "$slots"),
        ("Joblock\\with_lock('job', 'time', oncePer: 60, at: true)", "TypeError", "$at"),
        ("Joblock\\pause('job', for: -1)", "Joblock\\InvalidArgumentException", "-1"),
        ("Joblock\\with_lock('job', 'time', wait: true)", "TypeError", "INF"),
        ("Joblock\\with_lock('job', 'no_such_function')", "TypeError", "$work"),
        ("Joblock\\with_lock('job')", "ArgumentCountError", "at least 2"),
        ("Joblock\\Lock::acquire([])", "TypeError", "$name"),
        ("Joblock\\Lock::acquire('job', key: 1.5)", "TypeError", "$key"),
        ('Joblock\\Lock::acquire("a\\0b")', "Joblock\\InvalidArgumentException", "control"),
        ("Joblock\\Lock::acquire('job', '/dev/null/x')", "Joblock\\StoreException", "/dev/null/x"),
    ],
)
def test_bad_arguments_throw_the_usual_errors(php, directory, call, kind, cause):
    result = php(
        f"try {{ {call}; }} catch (Throwable $e) {{ echo $e::class, ' ', $e->getMessage(); }}"
    )
    assert result.stdout.split()[0] == kind
    assert cause in result.stdout
    assert list(directory.iterdir()) == []


def test_exceptions_are_ordinary_runtime_exceptions(php):
    result = php("""
        try { Joblock\\status(''); } catch (RuntimeException $e) { echo $e->getLine(), ' '; }
        $mine = new Joblock\\LockLostException('mocked', 7);
        echo $mine instanceof Joblock\\LockException, ' ', $mine->getMessage(), ' ';
        echo unserialize(serialize($mine))->getCode();
    """)
    assert (result.stdout, result.stderr) == ("3 1 mocked 7", "")


@pytest.mark.parametrize("misuse", ["new Joblock\\Lock", "clone $lock", "serialize($lock)"])
def test_a_handle_cannot_be_forged_or_copied(php, misuse):
    result = php(f"""
        $lock = Joblock\\Lock::acquire('job');
        try {{ {misuse}; }} catch (Throwable) {{ echo 'refused ', $lock->held(); }}
    """)
    assert result.stdout == "refused 1"


@pytest.mark.parametrize(
    ("reason", "error"),
    [("42", "42"), ("new LogicException('no')", "LogicException: no"), ("[]", "failed")],
)
def test_fail_records_whatever_it_is_given(php, directory, reason, error):
    php(f"$l = Joblock\\Lock::acquire('job'); try {{ $l->fail({reason}); }} catch (Error) {{}}")
    assert record(directory)["error"] == error


def test_a_generator_would_run_after_the_release(php, directory):
    assert "InvalidArgumentException" in php("Joblock\\with_lock('job', fn () => yield);").stderr
    assert "generator" in record(directory)["error"]


def test_a_warning_does_not_reach_the_error_handler(php, directory):
    (directory / "job.lock").write_text("data")
    result = php("""
        set_error_handler(fn () => throw new ErrorException);
        echo Joblock\\with_lock('job', fn () => 'ran');
    """)
    assert (result.stdout, result.returncode) == ("ran", 0)
    assert "joblock: warning:" in result.stderr


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [
        ("90", 90),
        ("1.5", 1.5),
        ("' 90'", 90),
        ("'1h30m'", 5400),
        ("'PT5M'", 300),
        ("new DateInterval('P1W1DT2H3M4S')", 698584),
        ("DateInterval::createFromDateString('90 seconds')", 90),
        ("date_create('2024-02-01 UTC')->diff(date_create('2024-03-01 0:0:0.5 UTC'))", 2505600.5),
    ],
)
def test_each_form_of_a_duration(php, directory, duration, seconds):
    php(f"declare(strict_types=1); Joblock\\with_lock('job', 'time', stalledAfter: {duration});")
    assert record(directory)["stalled_after"] == seconds


@pytest.mark.parametrize(
    ("duration", "cause"),
    [
        ("new DateInterval('P1M')", "no fixed length"),
        ("date_create('@60')->diff(date_create('@0'))", "-60"),
        ("'1M'", "capital M"),
    ],
)
def test_a_duration_that_is_in_doubt_is_refused(php, duration, cause):
    errors = php(f"Joblock\\with_lock('job', 'time', wait: {duration});").stderr
    assert "InvalidArgumentException" in errors
    assert cause in errors


def test_each_form_of_a_time_picks_the_period(php):
    result = php("""
        $times = [
            new DateTimeImmutable('2024-05-01 12:00:10+02:00'), 1714557659, '2024-05-01T10:00:30Z',
            1714557660.5, new DateTime('@1714557670'), '1714557720',
        ];
        $minute = new DateInterval('PT1M');
        foreach ($times as $at) {
            echo Joblock\\with_lock('job', fn () => 'ran', oncePer: $minute, at: $at)
                ?? Joblock\\last_refusal()['refusal'], ' ';
        }
    """)
    assert result.stdout.split() == ["ran", "too_soon", "too_soon", "ran", "too_soon", "ran"]


def test_the_last_refusal_is_of_the_latest_try(php):
    result = php("""
        function why() { echo Joblock\\last_refusal()['refusal'] ?? 'none', ' '; }
        why();
        $lock = Joblock\\Lock::acquire('job');
        Joblock\\Lock::acquire('job'); why();
        Joblock\\with_lock('other', 'why');
        echo count(Joblock\\pause('job', for: '5m', reason: 'deploy')), ' ';
        Joblock\\single_instance('job'); why();
        echo Joblock\\last_refusal()['pause_reason'], ' ';
        try { Joblock\\Lock::acquire(''); } catch (Exception) { why(); }
        echo json_encode([Joblock\\resume('job'), Joblock\\resume('job')]);
    """)
    assert result.stdout == "none busy none 1 paused deploy none [true,false]"


def test_the_last_refusal_is_not_that_of_a_call_inside_this_one(php):
    result = php("""
        function why() { echo Joblock\\last_refusal()['refusal'] ?? 'none', ' '; }
        $lock = Joblock\\Lock::acquire('held');
        Joblock\\with_lock('job', fn () => Joblock\\with_lock('held', 'time')); why();
        Joblock\\with_lock('held', 'time', fn () => Joblock\\with_lock('job', 'time')); why();
    """)
    assert result.stdout == "none busy "


def test_single_instance_logs_nothing_of_a_pause(php):
    result = php("Joblock\\pause('job'); var_export(Joblock\\single_instance('job'));")
    assert (result.stdout, result.stderr) == ("false", "")


def test_a_status_and_the_history_are_what_the_command_prints(php, directory):
    result = php("""
        Joblock\\with_lock('job', 'time', stalledAfter: 1.5, overdueAfter: 3600);
        $lock = Joblock\\Lock::acquire('job');
        $lock->fail('no');
        $lock->release();
        foreach ([Joblock\\status('job'), ...Joblock\\history('job')] as $one) {
            echo json_encode($one, JSON_UNESCAPED_SLASHES | JSON_PRESERVE_ZERO_FRACTION), "\\n";
        }
    """)
    printed = [
        joblock(ask, "job", "--json", "--store", directory).stdout for ask in ("status", "history")
    ]
    assert result.stdout == "".join(printed)
    assert len(result.stdout.splitlines()) == 3


def test_the_current_run(php, directory):
    result = php("""
        var_dump(Joblock\\Lock::current('job'));
        $kept = Joblock\\with_lock('job', function () {
            try { Joblock\\Lock::current('job')->release(); }
            catch (Joblock\\LockException) { echo "refused\\n"; }
            Joblock\\Lock::current('job')->fail('3 rows were rejected');
            var_dump(Joblock\\Lock::current('job')->held(), Joblock\\Lock::current('other'));
            return Joblock\\Lock::current('job');
        });
        $kept->fail('too late');
        $kept->checkpoint();
        echo json_encode([$kept->held(), $kept->runNumber(), $kept->slot()]);
    """)
    assert result.stdout.split() == ["NULL", "refused", "bool(true)", "NULL", "[false,1,1]"]
    assert record(directory)["error"] == "3 rows were rejected"


@pytest.mark.parametrize(
    "holding",
    [
        "Joblock\\with_lock('job', $ask);",
        "$lock = Joblock\\Lock::acquire('job'); $ask();",
        "Joblock\\single_instance('job'); $ask();",
        """$fiber = new Fiber(fn () => Joblock\\with_lock('job', 'Fiber::suspend'));
           $fiber->start(); $ask();""",
    ],
    ids=["with_lock", "handle", "single_instance", "another-fiber"],
)
def test_a_wait_for_our_own_lock_is_busy_at_once(php, store, holding):
    ask = "$ask = fn () => Joblock\\Lock::acquire('job', wait: INF) ?? print 'busy';"
    assert php(f"{ask} {holding}", store).stdout == "busy"


@pytest.mark.slow
def test_a_message_that_releases_the_lock_reads_no_freed_memory(php, directory):
    valgrind = ["env", "USE_ZEND_ALLOC=0", "valgrind", "--quiet", "--error-exitcode=9"]
    source = """
        $lock = Joblock\\Lock::acquire('job');
        $lock->fail(new class {
            function __toString() {
                $GLOBALS['lock']->release();
                $GLOBALS['lock'] = null;
                return 'too late';
            }
        });
        $other = Joblock\\Lock::acquire('other');
        try { throw new Error('a', 0, new Exception('b')); }
        catch (Error $error) { $other->release(); }
    """
    result = php(source, prefix=[*valgrind, "--undef-value-errors=no"])
    assert (result.returncode, result.stderr) == (0, "")
    assert record(directory)["status"] == "failed"


def test_the_stubs_match_the_extension():
    describe = """
        $functions = array_map(fn ($name) => new ReflectionFunction($name),
            preg_grep('/^joblock/', array_merge(...array_values(get_defined_functions()))));
        foreach (preg_grep('/^Joblock/', get_declared_classes()) as $name) {
            $class = new ReflectionClass($name);
            echo $name, ' ', get_parent_class($name), ' ', $class->isFinal(), "\n";
            $own = fn ($method) => $method->class === $name && !$method->isConstructor();
            array_push($functions, ...array_filter($class->getMethods(), $own));
        }
        foreach ($functions as $f) {
            echo $f->name, implode(', ', $f->getParameters()), $f->getReturnType(), "\n";
        }
    """
    stubs = stage.ROOT / "bindings-php/stubs/joblock.stub.php"
    real = run([*stage.php(), "-r", describe]).stdout
    stubbed = run([stage.php()[0], "-n", "-r", f"require '{stubs}'; {describe}"]).stdout
    assert "with_lock" in real
    # `declare` is a keyword, so only its other name can be written in a stub.
    real = real.replace("declare_job", "declare")
    stubbed = stubbed.replace("declare_job", "declare")
    assert set(real.lower().splitlines()) == set(stubbed.lower().splitlines())
