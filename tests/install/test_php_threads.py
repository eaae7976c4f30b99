"""On a thread-safe PHP, requests share a process, and each has a scope of its own."""

import itertools
import subprocess
import sys

import pytest

from harness import stage
from harness.files import record
from harness.fronts import SHELL
from harness.process import Process, is_alive, until

pytestmark = [pytest.mark.compiles, pytest.mark.timeout(1800)]
PHP = stage.ROOT / "build/php-8.2-zts"
EXTENSION = stage.ROOT / "build/joblock-zts.so"

PRELUDE = """<?php
use Joblock\\Lock;
use function Joblock\\{single_instance, with_lock};
function say($value) {
    file_put_contents(__FILE__ . '.said', json_encode($value) . ' ', FILE_APPEND);
}
function stay() {
    touch(__FILE__ . '.inside');
    while (!file_exists(__FILE__ . '.go')) usleep(1000);
}
"""
WAYS = {
    "with_lock": "with_lock('{name}', function () {{ {work} }});",
    "acquire": "if ($lock = Lock::acquire('{name}')) {{ {work} }}",
    "single_instance": "if (single_instance('{name}')) {{ {work} }}",
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The server, once that PHP and its extension are built."""
    server = tmp_path_factory.mktemp("threads") / "server"
    lines = f"""
        scripts/build-php.sh bookworm 8.2 zts
        PHP={PHP}/bin/php PHP_CONFIG={PHP}/bin/php-config cargo build --locked -p joblock-php
        cp "${{CARGO_TARGET_DIR:-target}}/debug/libjoblock_php.so" {EXTENSION}
        headers=$({PHP}/bin/php-config --includes | sed 's/-I/-isystem /g')
        cc -Wall -Wextra -Werror -D_GNU_SOURCE $headers tests/install/threaded_server.c \\
            -L{PHP}/lib -lphp -Wl,-rpath,{PHP}/lib -pthread -o {server}
    """
    subprocess.run(["sh", "-ec", lines], cwd=stage.ROOT, check=True)
    return server


class Request:
    def __init__(self, server, script):
        self.server, self.script = server, script

    def inside(self):
        until(self.script.with_suffix(".php.inside").exists)
        return self

    def end(self):
        """Lets it go on, and answers what it said."""
        self.script.with_suffix(".php.go").touch()
        while str(self.script) not in self.server.ended:
            line = self.server.process.hear()
            assert line, self.server.process.errors
            self.server.ended.add(line)
        said = self.script.with_suffix(".php.said")
        return said.read_text().strip() if said.exists() else ""


class Server:
    def __init__(self, process, scratch):
        self.process, self.ended = process, set()
        self.scripts = (scratch / f"{number}.php" for number in itertools.count())

    def start(self, source):
        script = next(self.scripts)
        script.write_text(PRELUDE + source)
        self.process.tell(script)
        return Request(self, script)

    def serve(self, source):
        return self.start(source).end()


@pytest.fixture(params=["", "zend_extension=opcache"], ids=["plain", "opcache"])
def server(request, program, directory, scratch):
    settings = f"extension={EXTENSION}\nopcache.file_update_protection=0\n{request.param}\n"
    (scratch / "php.ini").write_text(settings)
    process = Process([program, scratch / "php.ini"], env={"JOBLOCK_STORE": directory})
    server = Server(process, scratch)
    has_opcache = server.serve("say(function_exists('opcache_reset') && opcache_get_status());")
    assert has_opcache == ("true" if request.param else "false")
    return server


@every_way
@pytest.mark.parametrize("second", WAYS.values(), ids=WAYS)
def test_requests_exclude_each_other(server, directory, way, second):
    holder = server.start(way.format(name="job", work="stay();")).inside()
    assert server.serve(second.format(name="job", work="say('in');")) == ""
    holder.end()
    assert record(directory)["status"] == "complete"
    assert server.serve(second.format(name="job", work="say('in');")) == '"in"'


def test_a_request_may_ask_again_for_its_instance(server):
    assert server.serve("say(single_instance('job')); say(single_instance('job'));") == "true true"


def test_a_request_waits_for_another_but_not_for_itself(server):
    source = "single_instance('job'); say(Lock::acquire('job', wait: INF)); stay();"
    holder = server.start(source).inside()
    waiter = server.start("stay(); say(single_instance('job', wait: INF));").inside()
    waiter.script.with_suffix(".php.go").touch()
    server.serve("usleep(200_000);")
    assert (holder.end(), waiter.end()) == ("null", "true")


@every_way
def test_current_is_only_the_requests_own(server, way):
    work = "say(Lock::current('job')->runNumber()); stay();"
    holder = server.start(way.format(name="job", work=work)).inside()
    assert server.serve("say(Lock::current('job'));") == "null"
    assert holder.end() == "1"


def test_the_failure_of_an_instance_shows_at_once(server, directory):
    server.start("single_instance('job'); Lock::current('job')->fail('late'); stay();").inside()
    assert SHELL.status("job", store=directory)["error"] == "late"


@every_way
def test_a_bad_ending_is_only_that_requests(server, directory, way):
    neighbour = server.start(way.format(name="other", work="stay();")).inside()
    for work, error in [
        ("exit(4);", "exit code 4"),
        ("die('no rows');", "no rows"),
        ("throw new Error('thrown');", "thrown"),
        ("set_exception_handler(fn () => null); throw new Error('handled');", "handled"),
        ("$all = str_repeat('x', 1 << 30);", "memory"),
    ]:
        server.serve(way.format(name="job", work=work))
        assert error in record(directory)["error"]
        assert SHELL.status("other", store=directory)["status"] == "running"
    neighbour.end()
    assert SHELL.status("other", store=directory)["status"] == "complete"


def test_many_requests_at_once_each_get_their_own_ending(server, directory):
    """The wrapper that sees a handled exception is on a pointer that all the threads share."""
    server.start("function spin() {} while (!file_exists(__FILE__ . '.go')) spin();")
    endings = ["", "set_exception_handler(fn () => null); throw new Error;"] * 100
    sources = [f"single_instance('job-{n}'); {ending}" for n, ending in enumerate(endings)]
    for request in [server.start(source) for source in sources]:
        request.end()
    assert (
        server.serve(
            "for ($n = 0; $n < 200; $n++) say(Joblock\\status(\"job-$n\")['status'] === 'failed');"
        ).split()
        == ["false", "true"] * 100
    )


@every_way
def test_stop_ends_the_work_and_never_the_server(server, directory, way):
    work = "stay(); while (!Lock::current('job')->stopRequested()) usleep(1000); say('stopped');"
    holder = server.start(way.format(name="job", work=work)).inside()
    stop = Process([stage.command(), "stop", "job", "--kill-after", "0", "--store", directory])
    server.serve("usleep(300_000);")
    assert holder.end() == '"stopped"'
    stop.wait()
    assert is_alive(server.process.pid)


@every_way
def test_work_that_the_servers_exit_cuts_off_has_crashed(server, directory, way):
    server.start(way.format(name="job", work="stay();")).inside()
    assert server.process.finish() == 0
    assert SHELL.status("job", store=directory)["status"] == "crashed"


def test_a_worker_that_never_ends_its_request(server):
    """Its loop calls a handler for each client, and catches what that throws."""
    said = server.serve("""
        $handle = function (bool $fails) { if ($fails) throw new Error; };
        foreach ([true, false, true, false] as $fails) {
            try { with_lock('job', fn () => $handle($fails)); } catch (Error) {}
            $lock = Lock::acquire('other');
            try { try { $handle($fails); } finally { $lock->release(); } } catch (Error) {}
            say(Joblock\\status('job')['status'] . '/' . Joblock\\status('other')['status']);
        }
    """)
    assert said.split() == ['"failed\\/failed"', '"complete\\/complete"'] * 2


def test_its_command_line_is_one_process_as_ever(program, sh):
    suite = f"{sys.executable} -m pytest -q -n 3 --quick --stale tests/php"
    sh(f'cd "$ROOT"; {suite}', PHP=PHP / "bin/php", JOBLOCK_EXTENSION=EXTENSION)
