"""Reaching a server: URLs, TLS and sockets, and errors that are never reported as busy."""

import socket
from pathlib import Path

import pytest

from harness.fronts import ERROR, PYTHON, SHELL
from harness.process import free_port
from harness.servers import PASSWORD, make_certificates


def assert_error(result, *words):
    assert (result.ran, result.returncode) == (False, ERROR), result
    assert all(word in result.stderr for word in words), result.stderr
    assert "s3cret" not in result.stderr


def test_every_route_leads_to_the_same_lock(front, database):
    server = database.server
    if server.scheme == "postgres":
        database.sql(f"ALTER USER {database.name} PASSWORD '{PASSWORD}'")  # Now with SCRAM.
    alias = {"mysql": "mariadb", "postgres": "POSTGRESQL"}[server.scheme]
    routes = [
        database.url(host="localhost"),
        database.url(
            f"sslmode=verify-full&sslrootcert={server.directory}/ca.pem", host="localhost"
        ),
        database.url(f"socket={server.socket}", host="ignored.invalid"),
        database.url().replace(server.scheme, alias, 1),
    ]
    holder = SHELL.hold("job", store=database.url())
    assert not any(front.runs("job", store=route) for route in routes)
    holder.finish()
    assert all(front.runs("job", store=route) for route in routes)


@pytest.mark.root
def test_every_address_of_a_host_is_tried(database, scratch):
    hosts = scratch / "hosts"
    hosts.write_text("::1 db.test\n127.0.0.1 db.test\n")
    mount = f'mount --bind {hosts} /etc/hosts && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", mount, "-"]
    assert SHELL.runs("job", store=database.url(host="db.test"), prefix=prefix)


def test_tls_is_really_used(database):
    authority = f"ssl-ca={database.server.directory}/ca.pem"
    if database.server.scheme == "mysql":
        database.sql(f"ALTER USER {database.name} REQUIRE SSL")
        assert_error(SHELL.attempt("job", store=database.url()), "denied")
    SHELL.hold("job", store=database.url(authority, host="localhost"))
    if database.server.scheme == "postgres":
        (session,) = database.sessions()
        assert database.sql(f"SELECT ssl FROM pg_stat_ssl WHERE pid = {session}") == "t"


def test_tls_is_verified(database, scratch):
    make_certificates(scratch)
    ours = f"sslrootcert={database.server.directory}/ca.pem"
    for options, host, cause in [
        ("sslmode=require", "localhost", "certificate"),
        (f"sslrootcert={scratch}/ca.pem", "localhost", "certificate"),
        (ours, "127.0.0.1", "not valid for name"),
        (f"sslrootcert={scratch}/missing.pem", "localhost", "missing.pem"),
        (f"sslrootcert={scratch}/ca.key", "localhost", "no PEM certificate"),
    ]:
        assert_error(SHELL.attempt("job", store=database.url(options, host=host)), cause)


def test_what_is_wrong_is_named(front, database):
    for store, cause in [
        (database.url(password="s3cret-but-wrong"), "password"),
        (database.url(name="missing"), "missing"),
        (database.url(port=free_port()), "refused"),
    ]:
        for how in ("with_lock", "status"):
            assert_error(front.attempt("job", how=how, store=store), "cannot use", cause)
        forgiven = front.attempt("job", store=store, fail_open=1)
        assert forgiven.ran and "without its lock" in forgiven.stderr
        assert "s3cret" not in forgiven.stderr


def test_a_server_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = f"app:s3cret@127.0.0.1:{listener.getsockname()[1]}/shop"
        runs = [SHELL.start("job", store=f"{scheme}://{place}") for scheme in ("mysql", "postgres")]
        for run in runs:
            assert (run.entered(), run.wait()) == (False, ERROR)
            assert "did not answer" in run.errors


def test_a_bad_url_or_key_is_not_forgiven(front, database):
    for options, cause in [
        ({"store": database.url("sslmode=prefer")}, "verify-full"),
        ({"store": database.url().replace("%2F", "/")}, "%2F"),
        ({"store": database.url(), "key": "k" * 65}, "key"),
    ]:
        assert_error(front.attempt("job", fail_open=1, **options), cause)


def test_a_status_has_no_password(front, database):
    SHELL.runs("job", store=database.url())
    server = database.server
    shown = f"{server.scheme}://{database.name}@{server.host}:{server.port}/{database.name}"
    assert front.status("job", store=database.url())["path"] == shown


def test_a_closed_standard_stream_is_not_the_connection(store):
    holder = PYTHON.hold(
        "job", how="handle", store=store, prefix=["sh", "-c", 'exec "$@" 2>&-', "-"]
    )
    assert not Path(f"/proc/{holder.pid}/fd/2").exists()
    assert holder.ask("held") == "true"
