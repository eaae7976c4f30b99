"""What is particular to PHP's functions and classes."""

import pytest

from harness import stage
from harness.files import record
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
        ("Joblock\\with_lock('job', 'time', wait: '5m')", "TypeError", "$wait"),
        ("Joblock\\with_lock('job', 'time', wait: true)", "TypeError", "INF"),
        ("Joblock\\with_lock('job', 'no_such_function')", "TypeError", "$work"),
        ("Joblock\\with_lock('job')", "ArgumentCountError", "at least 2"),
        ("Joblock\\Lock::acquire([])", "TypeError", "$name"),
        ("Joblock\\Lock::acquire('job', key: 1.5)", "TypeError", "$key"),
        ('Joblock\\Lock::acquire("a\\0b")', "Joblock\\LockException", "control"),
        ("Joblock\\Lock::acquire('job', '/dev/null/x')", "Joblock\\LockException", "/dev/null/x"),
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
    assert "LockException" in php("Joblock\\with_lock('job', fn () => yield);").stderr
    assert "generator" in record(directory)["error"]


def test_a_warning_does_not_reach_the_error_handler(php, directory):
    (directory / "job.lock").write_text("data")
    result = php("""
        set_error_handler(fn () => throw new ErrorException);
        echo Joblock\\with_lock('job', fn () => 'ran');
    """)
    assert (result.stdout, result.returncode) == ("ran", 0)
    assert "joblock: warning:" in result.stderr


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
    assert sorted(real.lower().splitlines()) == sorted(stubbed.lower().splitlines())
