"""`joblock run --ping`."""

import base64
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from harness import stage
from harness.files import record
from harness.fronts import SHELL, C, joblock
from harness.process import Process, free_port, run, until
from harness.receiver import CHECK, PING_KEY, TOKEN, receiving
from harness.servers import make_certificates


@pytest.fixture
def ping(ask):
    """Runs a shell line as a job that pings this URL."""
    return lambda url, line, *flags: ask(
        "run", "job", "--ping", url, *flags, "--", "sh", "-c", line
    )


@pytest.mark.parametrize(
    ("line", "flags", "code", "event", "text"),
    [
        ("echo not kept", [], 0, "success", ""),
        ("exit 3", [], 3, "fail", "joblock: exit code 3\n"),
        ("exit 24", ["--ok-exit", "24"], 0, "success", ""),
        ("kill -9 $$", [], 137, "fail", "joblock: killed by signal 9\n"),
        ("printf done", ["--keep-output"], 0, "success", ""),
        ("printf held", ["--quiet-success"], 0, "success", ""),
        ("printf done", ["--ping-output"], 0, "success", "done"),
    ],
)
def test_a_run_reports_its_start_and_end(ping, receiver, line, flags, code, event, text):
    result = ping(receiver.check, line, *flags)
    assert (result.returncode, result.stderr) == (code, "")
    start, end = receiver.pings
    assert (start.event, end.event, end.exit_code, end.text) == ("start", event, code or None, text)
    assert start.rid and start.rid == end.rid


def test_a_failure_sends_no_line_of_output_unasked(ping, receiver):
    for url in (receiver.check, receiver.push):
        ping(url, "echo 'error: bad token s3cret' >&2; exit 3", "--keep-output")
    assert [each.text for each in receiver.pings[1:]] == ["joblock: exit code 3\n", "exit code 3"]


def test_no_url_stays_in_ps(receiver, store):
    hook = f"curl '{receiver.push}'"
    wrapper = SHELL.hold("job", store=store, ping=receiver.check, on_alert=hook)
    pid = str(wrapper.popen.pid)
    shown = run(["ps", "-ww", "-o", "args=", "-p", pid, "--ppid", pid]).stdout
    assert "run job" in shown and "--ping=http://***" in shown
    assert not re.search(r"://[^*]", shown)
    wrapper.finish()
    assert receiver.events() == ["start", "success"]


def test_every_url_is_told(ping, receiver):
    ping(receiver.check, "true", "--ping", receiver.check)
    assert sorted(receiver.events()) == ["start", "start", "success", "success"]


def test_each_run_has_an_id_of_its_own(ping, receiver):
    for _ in range(2):
        ping(receiver.check, "true")
    assert len({each.rid for each in receiver.pings}) == 2


def test_a_time_limit_is_a_failure_even_if_the_job_exits_0(ping, receiver):
    ping(receiver.check, "trap 'exit 0' TERM; sleep 600 & wait", "--time-limit", "0.2")
    end = receiver.pings[-1]
    assert (end.event, end.exit_code, "time limit" in end.text) == ("fail", 124, True)


def test_a_command_that_cannot_be_run_is_a_failure(ask, receiver):
    assert ask("run", "job", "--ping", receiver.check, "--", "/nowhere").returncode == 127
    assert (receiver.events()[-1], receiver.pings[-1].exit_code) == ("fail", 127)


def test_a_lost_lock_is_a_failure(new_database, receiver):
    database = new_database("postgres")
    holder = SHELL.hold("job", store=database.url(), ping=receiver.check)
    database.kill_sessions()
    assert (holder.wait(), receiver.events()) == (125, ["start", "fail"])
    assert "lost" in receiver.pings[-1].text


def test_a_refused_run_does_not_ping(ask, ping, receiver, directory):
    holder = C.hold("job", store=directory)
    assert ping(receiver.check, "exit 9").returncode == 0
    holder.finish()
    ask("pause", "job")
    assert ping(receiver.push, "exit 9").returncode == 0
    assert receiver.requests == []


@pytest.mark.parametrize("limit", [1000, 10_000, 30_000])
def test_the_server_keeps_the_end_of_long_binary_output(ping, receiver, limit):
    receiver.body_limit = limit
    line = r"yes яя | head -c 100000; printf '\377\0 No space left'; exit 1"
    ping(receiver.check, f"exec >&2; {line}", "--ping-output")
    text = receiver.pings[-1].text
    assert "\ufffd\0 No space left\njoblock: exit code 1" in text
    assert limit - 4 < len(text.encode()) <= limit


@pytest.mark.parametrize(
    "path",
    [
        f"/ping/{CHECK}/",
        f"/ping/{CHECK}\r",
        f"/ping/{CHECK}?rid=mine#part",
        f"/ping/{PING_KEY}/job",
        f"/ping/{PING_KEY}/new?create=1",
    ],
)
def test_urls_as_people_paste_them(ping, receiver, path):
    assert ping(receiver.root + path, "true").stderr == ""
    assert receiver.events() == ["start", "success"]


@pytest.mark.parametrize("query", ["", "?status=up&msg=OK&ping="])
def test_uptime_kuma_gets_one_push_at_the_end(ping, receiver, query):
    assert ping(receiver.push + query, "sleep 0.1").stderr == ""
    ping(receiver.push + query, "echo 'a&status=up #я' >&2; exit 3", "--ping-output")
    up, down = receiver.pings
    assert (up.event, up.text, up.milliseconds >= 99) == ("up", "OK", True)
    assert (down.event, down.text.endswith("a&status=up #я")) == ("down", True)
    assert receiver.requests == [f"GET /api/push/{TOKEN}"] * 2


def test_a_slow_receiver_holds_up_neither_the_job_nor_the_lock(receiver, directory):
    receiver.open.clear()
    wrapper = SHELL.hold("job", store=directory, ping=receiver.check)
    until(lambda: receiver.requests)
    wrapper.tell("exit 3")
    assert C.runs("job", store=directory, wait=60)
    receiver.open.set()
    assert (wrapper.wait(), receiver.events()) == (3, ["start", "fail"])


def test_a_silent_receiver_is_given_up(ping, receiver):
    receiver.open.clear()
    result = ping(receiver.push, "exit 3")
    warning = "joblock: warning: cannot ping 127.0.0.1 with the run's end: no answer in 10s\n"
    assert (result.returncode, result.stderr) == (3, warning)


def test_a_wrapper_that_is_pinging_can_be_ended(receiver, directory):
    receiver.open.clear()
    line = ["run", "job", "--store", directory, "--ping", receiver.push, "--", "true"]
    wrapper = Process([stage.command(), *line])
    until(lambda: receiver.requests)
    wrapper.popen.terminate()
    assert (wrapper.wait(), record(directory)["status"]) == (-15, "complete")


def test_a_passing_fault_is_tried_again(ping, receiver):
    receiver.failures = [502]
    assert (ping(receiver.push, "true").stderr, receiver.events()) == ("", ["up"])


@pytest.mark.parametrize(
    ("failures", "cause"),
    [([404], "404"), ([409], "several checks"), ([302], "redirects"), ([500] * 3, "500")],
)
def test_a_refusal_is_a_warning_without_the_url(ping, receiver, failures, cause):
    receiver.failures = list(failures)
    result = ping(receiver.push, "true")
    assert (result.returncode, cause in result.stderr, TOKEN in result.stderr) == (0, True, False)
    assert len(receiver.requests) == len(failures)


def test_the_url_is_shown_and_stored_nowhere(ping, receiver, directory):
    dead = f"http://me:s3cret@127.0.0.1:{free_port()}/ping/{PING_KEY}/job"
    result = ping(dead, "env; exit 3", "--keep-output")
    assert (result.returncode, result.stderr.count("Connection refused")) == (3, 2)
    stored = "".join(file.read_text() for file in directory.rglob("*") if file.is_file())
    assert "s3cret" not in result.stdout + result.stderr + stored


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "is empty"),
        ("127.0.0.1/s3cret", "must start with https://"),
        ("ftp://127.0.0.1/s3cret", "must start with https://"),
        ("http://127.0.0.1:port/s3cret", "invalid port"),
    ],
)
def test_a_bad_url_is_refused_without_being_shown(ping, url, cause):
    result = ping(url, "echo ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert cause in result.stderr and "s3cret" not in result.stderr


def test_https_needs_a_trusted_certificate(scratch, directory):
    make_certificates(scratch)
    with receiving(scratch) as receiver:
        line = ["run", "job", "--store", directory, "--ping", receiver.check, "--", "true"]
        direct = {"NO_PROXY": "localhost"}
        distrusted = joblock(*line, env=direct)
        assert (distrusted.returncode, receiver.requests) == (0, [])
        assert "certificate" in distrusted.stderr
        trusted = joblock(*line, env={**direct, "SSL_CERT_FILE": scratch / "ca.pem"})
        assert (trusted.stderr, receiver.events()) == ("", ["start", "success"])
        assert joblock(*line, env={**direct, "CURL_CA_BUNDLE": scratch / "ca.pem"}).stderr == ""


@pytest.fixture
def plain():
    """A server or proxy that notes each request. It knows the bare URL and /fail, as many do."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            target = re.sub(r"[?&]rid=.*", "", self.path)
            server.seen.append((self.command, target, self.headers))
            self.send_response(404 if re.search(r"/(start|\d+)$", target) else 200)
            self.end_headers()
            self.wfile.write(server.answer)

        do_GET = do_POST

        def do_CONNECT(self):
            server.seen.append((self.command, self.path, self.headers))
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer, server.address = [], b"OK", f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def without_proxies(**env):
    names = [f"{kind}_proxy" for kind in ("http", "https", "all", "no")]
    return {**{spelling: "" for name in names for spelling in (name, name.upper())}, **env}


def send(directory, url, *flags, name="job", program="true", **env):
    line = ["run", name, "--store", directory, "--ping", url, *flags, "--", program]
    return joblock(*line, env=without_proxies(**env))


def test_a_service_that_knows_only_the_bare_url_and_fail(plain, directory):
    url = f"http://{plain.address}/beat"
    assert send(directory, url + "?sig=a%20b&flag").stderr == ""
    assert plain.seen[-1][1] == "/beat?sig=a%20b&flag"
    assert (send(directory, url, program="false").stderr, plain.seen[-1][1]) == ("", "/beat/fail")


@pytest.mark.parametrize(
    ("answer", "cause"), [("OK (not found)", "no such check"), ("OK (rate limited)", "too many")]
)
def test_a_ping_that_was_dropped_with_200_is_a_warning(plain, directory, answer, cause):
    plain.answer = answer.encode()
    assert cause in send(directory, f"http://{plain.address}/beat").stderr


def test_the_name_a_login_and_headers(plain, directory):
    url = f"http://me:p%40ss@{plain.address}/{{name}}?of={{name}}"
    send(directory, url, "--ping-header", "X-Token:  s3cret\r", name="a/b?c &я")
    _, target, headers = plain.seen[-1]
    assert target == "/a%2Fb%3Fc%20%26%D1%8F?of=a%2Fb%3Fc%20%26%D1%8F"
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"me:p@ss"
    assert [each["X-Token"] for *_, each in plain.seen] == ["s3cret"] * 2


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("variable", "exceptions"),
    [
        *((name, "") for name in ("http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "all_proxy")),
        *(("ALL_PROXY", hosts) for hosts in ("*", "example.com, 127.0.0.0/8", "127.0.0.2")),
    ],
)
def test_a_proxy_is_used_as_curl_uses_it(plain, receiver, directory, scheme, variable, exceptions):
    def seen():
        requests = [
            (*line, head["Host"], head["Proxy-Authorization"]) for *line, head in plain.seen
        ]
        plain.seen.clear()
        return requests[-1:]

    # The receiver speaks no TLS, so a request that goes to it directly ends at once.
    url = f"{scheme}://127.0.0.1:{receiver.server_port}/beat"
    env = {variable: f"me:s3cret@{plain.address}", "no_proxy": exceptions}
    run(["curl", "-qsm5", "-d", "", url], env=without_proxies(**env))
    by_curl = seen()
    assert "s3cret" not in send(directory, url, **env).stderr
    assert seen() == by_curl


def test_a_socks_proxy_is_not_bypassed_in_silence(plain, directory):
    result = send(directory, f"http://{plain.address}/beat", all_proxy=f"socks5://{plain.address}")
    assert ("not an HTTP proxy" in result.stderr, plain.seen) == (True, [])
