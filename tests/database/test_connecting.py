"""Reaching a server: URLs, TLS and sockets, and errors that are never reported as busy."""

import base64
import getpass
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import stage
from harness.checks import assert_error
from harness.fronts import BUSY, ERROR, PYTHON, SHELL, names_holder
from harness.process import Process, free_port, run
from harness.servers import PASSWORD, MySQL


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


@pytest.mark.parametrize("kind", ["mariadb"])
def test_mariadbs_other_logins(own_server):
    database = own_server.new_database()
    database.sql("INSTALL SONAME 'auth_ed25519'")
    identify = f"ALTER USER {database.name} IDENTIFIED VIA"
    database.sql(f"{identify} ed25519 USING PASSWORD('{PASSWORD}')")
    assert SHELL.runs("job", store=database.url())
    for wrong in ("s3cret-but-wrong", ""):
        assert_error(SHELL.attempt("job", store=database.url(password=wrong)), "denied")

    database.sql(f"{identify} unix_socket OR mysql_native_password USING PASSWORD('{PASSWORD}')")
    assert SHELL.runs("job", store=database.url())

    database.sql("SET GLOBAL secure_auth = OFF")
    database.sql(f"{identify} mysql_old_password USING PASSWORD('{PASSWORD}')")
    assert_error(SHELL.attempt("job", store=database.url()), "mysql_old_password", "ed25519")


@pytest.mark.skipif(not MySQL.program, reason="needs JOBLOCK_TEST_MYSQLD")
def test_mysqls_first_login_by_each_route(new_database):
    database = new_database("mysql")
    for options in ("", "sslmode=disable", f"socket={database.server.socket}"):
        database.sql("FLUSH PRIVILEGES")  # Empties the cache of passwords.
        assert [SHELL.runs("job", store=database.url(options)) for _ in range(2)] == [True, True]
    too_long = database.url("sslmode=disable", password="x" * 300)
    assert_error(SHELL.attempt("job", store=too_long), "only over TLS")
    database.sql(f"ALTER USER {database.name} IDENTIFIED WITH sha256_password BY '{PASSWORD}'")
    assert_error(SHELL.attempt("job", store=database.url()), "sha256_password")


@pytest.mark.parametrize("kind", ["postgres"])
def test_postgresqls_other_logins(own_server):
    database = own_server.new_database()

    def attempt(method, store):
        rules = f"local all admin trust\nhost all all all {method}\n"
        (own_server.directory / "data/pg_hba.conf").write_text(rules)
        own_server.stop()
        own_server.start()
        return SHELL.attempt("job", store=store)

    without_password = re.sub(r":[^:]*@", "@", database.url())
    assert attempt("password", database.url()).ran
    assert attempt("trust", without_password).ran
    assert_error(attempt("md5", without_password), "asks for a password")
    assert_error(attempt("gss", database.url()), "use scram-sha-256")


@pytest.mark.parametrize("kind", ["postgres"])
def test_the_password_may_be_where_psql_finds_it(database, scratch):
    def attempt(**variables):
        store = re.sub(r":[^:]*@", "@", database.url())
        return SHELL.attempt("job", store=store, spawn={"env": {"HOME": scratch, **variables}})

    assert_error(attempt(), "asks for a password", ".pgpass")
    assert attempt(PGPASSWORD=PASSWORD).ran
    file, escaped = scratch / ".pgpass", PASSWORD.replace(":", r"\:")
    file.write_text(f"*:*:*:other:wrong\n127.0.0.1:*:{database.name}:*:{escaped}\n")
    file.chmod(0o644)
    assert_error(attempt(), "chmod 600")
    file.chmod(0o600)
    assert attempt().ran
    assert attempt(PGPASSFILE=file.rename(scratch / "elsewhere")).ran


@pytest.mark.parametrize("kind", ["postgres"])
def test_a_password_with_too_many_iterations(database):
    salt, key = (base64.b64encode(bytes(size)).decode() for size in (16, 32))
    database.sql(f"ALTER USER {database.name} PASSWORD 'SCRAM-SHA-256$600000:{salt}${key}:{key}'")
    assert_error(SHELL.attempt("job", store=database.url()), "600000", "scram_iterations")


@pytest.mark.parametrize("kind", ["mariadb"])
def test_a_mysql_url_without_a_user_means_the_processs(database):
    user = f"'{getpass.getuser()}'@'127.0.0.1'"
    database.sql(f"CREATE USER IF NOT EXISTS {user}; GRANT ALL ON {database.name}.* TO {user}")
    assert SHELL.runs("job", store=re.sub(r"//.*@", "//", database.url()))


@pytest.mark.skipif(not MySQL.program, reason="needs JOBLOCK_TEST_MYSQLD")
def test_a_mistyped_user_is_named_whichever_method_mysql_makes_up(new_database):
    database = new_database("mysql")
    for number in range(20):
        result = SHELL.attempt("job", store=database.url(user=f"typo{number}"))
        assert re.search("Access denied|check the user name", result.stderr), result


def test_a_slow_name_lookup_does_not_hold_up_a_fork(scratch):
    """The lookup does not end until the fork has."""
    (scratch / "slow.c").write_text("""
        #include <unistd.h>
        int getaddrinfo(void) { char byte; write(1, "asked\\n", 6); read(0, &byte, 1); return -2; }
    """)
    assert run(["cc", "-shared", "-fPIC", "-o", "slow.so", "slow.c"], cwd=scratch).returncode == 0
    program = """if True:
        import joblock, os, signal, threading, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        options = {"store": "postgres://app@localhost/shop"}
        threading.Thread(target=joblock.status, args=["job"], kwargs=options).start()
        signal.sigwait([signal.SIGUSR1])
        start = time.monotonic()
        if os.fork() == 0:
            os._exit(0)
        print(time.monotonic() - start, flush=True)
    """
    process = Process([*stage.python(), "-c", program], env={"LD_PRELOAD": scratch / "slow.so"})
    assert process.hear() == "asked"
    process.popen.send_signal(signal.SIGUSR1)
    assert float(process.hear()) < 4.9  # A fork gives up waiting after 5 s.


def test_a_fork_lets_a_name_lookup_set_out(scratch):
    """For its first 20 ms a lookup may have the C library's locks, which a child would inherit."""
    (scratch / "endless.c").write_text("""
        #include <signal.h>
        #include <unistd.h>
        int getaddrinfo(void) { kill(getpid(), SIGUSR1); for (;;) pause(); }
    """)
    compiled = run(["cc", "-shared", "-fPIC", "-o", "endless.so", "endless.c"], cwd=scratch)
    assert compiled.returncode == 0
    program = """if True:
        import joblock, os, signal, threading, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        options = {"store": "postgres://app@localhost/shop"}
        def time_to_fork():
            start = time.monotonic()
            threading.Thread(target=joblock.status, args=["job"], kwargs=options).start()
            signal.sigwait([signal.SIGUSR1])
            if os.fork() == 0:
                os._exit(0)
            return time.monotonic() - start
        print(min(time_to_fork() for _ in range(10)), flush=True)
        os._exit(0)
    """
    process = Process([*stage.python(), "-c", program], env={"LD_PRELOAD": scratch / "endless.so"})
    assert float(process.hear()) >= 0.02


def test_the_urls_of_frameworks_and_hosted_services(database):
    server = database.server
    authority = f"{server.directory}/ca.pem"
    urls = {
        "postgres": [
            ("postgresql+psycopg", f"sslmode=require&sslrootcert={authority}"),
            ("postgresql", "schema=public&connection_limit=5&pool_timeout=2"),
            ("postgresql", "serverVersion=16&charset=utf8"),
            ("pgsql", "target_session_attrs=read-write&sslmode=prefer"),
            ("postgis", "pool=5&encoding=unicode&gssencmode=disable"),
        ],
        "mysql": [
            ("mysql+pymysql", f"charset=utf8mb4&ssl_ca={authority}"),
            ("mariadb+mariadbconnector", "ssl-mode=PREFERRED"),
            ("mysql2", "reconnect=true&pool=5&encoding=utf8mb4"),
            ("pdo-mysql", "serverVersion=10.11.2-MariaDB&charset=utf8mb4"),
            ("mysql", "sslaccept=accept_invalid_certs&parseTime=true"),
        ],
    }
    holder = SHELL.hold("job", store=database.url())
    for scheme, options in urls[server.scheme]:
        url = database.url(options, host="localhost").replace(server.scheme, scheme, 1)
        refused = SHELL.attempt("job", store=url)
        assert refused.returncode == BUSY and names_holder(refused.stderr, holder.pid), refused
        assert "s3cret" not in str(SHELL.status("job", store=url))


def test_a_schema_holds_the_tables_but_not_a_lock_of_its_own(new_database):
    database = new_database("postgres")
    database.sql(f'CREATE SCHEMA "Ops" AUTHORIZATION {database.name}')
    holder = SHELL.hold("job", store=database.url("schema=Ops"))
    assert database.sql('SELECT pid FROM "Ops".joblock_runs') == str(holder.pid)
    assert not SHELL.runs("job", store=database.url("schema=public"))
    as_libpq_has_it = database.url("options=-c%20search_path%3D%22Ops%22")
    assert SHELL.status("job", store=as_libpq_has_it)["pid"] == holder.pid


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
        place = f"app:s3cret@127.0.0.1:{listener.getsockname()[1]}/shop?failover_after=3"
        runs = [SHELL.start("job", store=f"{scheme}://{place}") for scheme in ("mysql", "postgres")]
        for run in runs:
            assert (run.entered(), run.wait()) == (False, ERROR)
            assert "did not answer" in run.errors


def test_a_bad_url_or_key_is_not_forgiven(front, database):
    for options, cause in [
        ({"store": database.url("sslmode=maybe")}, "verify-full"),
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


def test_a_child_forked_amid_other_threads_connections_makes_its_own(database):
    """Each first connection of a process is the one that fills the libraries' caches."""
    program = """if True:
        import joblock, os, signal, sys, threading, time
        def trial(delay):
            look = lambda: joblock.status("job", store=sys.argv[1])
            threading.Thread(target=look, daemon=True).start()
            time.sleep(delay)
            if os.fork() == 0:
                signal.alarm(50)
                os._exit(look().status != "never")
            os._exit(os.wait()[1] != 0)
        for step in range(20):
            if os.fork() == 0:
                trial(step / 5000)
            assert os.wait()[1] == 0
    """
    store = database.url(f"sslrootcert={database.server.directory}/ca.pem", host="localhost")
    result = run([*stage.python(), "-c", program, store])
    assert result.returncode == 0, result
