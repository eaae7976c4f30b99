"""Each sslmode, against the certificates that servers really have."""

import shutil

import pytest

from harness.checks import assert_error
from harness.clock import showing
from harness.fronts import FRONTS, SHELL
from harness.process import run
from harness.proxies import TlsSpoiler
from harness.servers import PASSWORD, MySQL, make_certificates, output

NEW = ["openssl", "req", "-nodes", "-newkey", "rsa:2048", "-keyout", "server.key"]
SELF_SIGNED = [*NEW, "-x509", "-out", "server.pem"]
LONG_AGO = "2001-01-01 00:00:00"


def insist_on_tls(database):
    server = database.server
    if server.scheme == "mysql":
        server.options.append("--require-secure-transport=ON")
    else:
        rules = "local all admin trust\nhostssl all all all md5\n"
        (server.directory / "data/pg_hba.conf").write_text(rules)


def restart_with_certificate(server, scratch, *commands):
    for command in commands:
        output(*command, cwd=scratch)
    server.stop()
    for name in ("server.pem", "server.key"):
        shutil.copyfile(scratch / name, server.directory / name)
    server.start()


def is_encrypted(database, options, **place):
    """Whether a run's connection is."""
    if database.server.scheme == "postgres":
        holder = SHELL.hold("job", store=database.url(options, **place))
        sql = "SELECT ssl FROM pg_stat_ssl JOIN joblock_runs ON pg_stat_ssl.pid = lock_session"
        answer = database.sql(sql) == "t"
        assert holder.finish() == 0
        return answer
    assert SHELL.runs("job", store=database.url(options, **place))
    database.sql(f"ALTER USER {database.name} REQUIRE SSL")
    answer = SHELL.attempt("job", store=database.url(options, **place)).ran
    database.sql(f"ALTER USER {database.name} REQUIRE NONE")
    return answer


def test_which_modes_encrypt(database):
    authority = f"ssl-ca={database.server.directory}/ca.pem"
    for options in ("", "sslmode=prefer", "sslmode=no-verify", authority):
        assert is_encrypted(database, options, host="localhost"), options
    assert not is_encrypted(database, "sslmode=disable")


def test_a_certificate_from_an_authority(database, scratch):
    make_certificates(scratch)
    ours = f"sslrootcert={database.server.directory}/ca.pem"
    for options, host, words in [
        ("sslmode=require", "localhost", ["not trusted", "sslrootcert=FILE", "sslmode=no-verify"]),
        ("sslrootcert=system", "localhost", ["not trusted"]),
        (f"sslrootcert={scratch}/ca.pem", "localhost", ["not trusted"]),
        (f"sslmode=verify-ca&sslrootcert={scratch}/server.pem", "localhost", ["not trusted"]),
        (ours, "127.0.0.1", ["not valid for name", "sslmode=verify-ca"]),
        (f"sslmode=require&{ours}", "127.0.0.1", ["not valid for name"]),
        (f"sslrootcert={scratch}/missing.pem", "localhost", ["missing.pem"]),
        (f"sslrootcert={scratch}/ca.key", "localhost", ["no PEM certificate"]),
    ]:
        assert_error(SHELL.attempt("job", store=database.url(options, host=host)), *words)
    assert SHELL.runs("job", store=database.url(f"sslmode=verify-ca&{ours}"))


def test_the_systems_authorities_count_but_not_for_verify_ca(database, scratch):
    make_certificates(scratch)
    system = {"env": {"SSL_CERT_FILE": database.server.directory / "ca.pem"}}

    def attempt(options, host="localhost"):
        return SHELL.attempt("job", store=database.url(options, host=host), spawn=system)

    assert attempt("sslmode=require").ran and attempt("sslrootcert=system").ran
    assert_error(attempt("sslmode=verify-ca", host="127.0.0.1"), "not valid for name")
    assert_error(attempt(f"sslmode=verify-ca&sslrootcert={scratch}/ca.pem"), "not trusted")


def test_stock_certificates_on_a_server_that_insists(own_server, scratch):
    database = own_server.new_database()
    insist_on_tls(database)
    named = f"sslrootcert={scratch}/server.pem"

    def attempt(options, host="127.0.0.1"):
        return SHELL.attempt("job", store=database.url(options, host=host))

    def check_all_modes(host, other_host):
        for options in ("", "sslmode=no-verify", named, f"sslmode=verify-full&{named}"):
            assert attempt(options, host).ran, options
        assert attempt(f"sslmode=verify-ca&{named}", other_host).ran
        assert_error(attempt(named, other_host), "sslmode=verify-ca")
        assert_error(attempt("sslmode=require", host), "sslrootcert=FILE")

    its_own_authority = [*SELF_SIGNED, "-subj", "/CN=localhost"]
    restart_with_certificate(own_server, scratch, its_own_authority)
    check_all_modes("localhost", "127.0.0.1")
    assert_error(attempt("sslmode=disable"), "take sslmode=disable out")

    by_address = [*SELF_SIGNED, "-subj", "/CN=db", "-addext", "subjectAltName=IP:127.0.0.1"]
    restart_with_certificate(own_server, scratch, by_address)
    check_all_modes("127.0.0.1", "localhost")

    # Version 1 of X.509, and the older of the two versions of TLS.
    flag = {"mysql": "--tls-version", "postgres": "--ssl-max-protocol-version"}[own_server.scheme]
    own_server.options.append(f"{flag}=TLSv1.2")
    request = [*NEW, "-subj", "/CN=localhost", "-out", "request"]
    sign = ["openssl", "x509", "-req", "-in", "request", "-key", "server.key", "-out", "server.pem"]
    restart_with_certificate(own_server, scratch, request, sign)
    check_all_modes("localhost", "127.0.0.1")

    restart_with_certificate(own_server, scratch, [*showing(LONG_AGO), *its_own_authority])
    assert_error(attempt(f"sslmode=verify-ca&{named}"), "renew")
    assert attempt("sslmode=no-verify").ran


def issue(directory, name, subject, issuer, extensions=""):
    """NAME.pem and NAME.key, as PostgreSQL's manual makes them. No extensions is version 1."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
    request = output("openssl", "req", "-nodes", *key, "-subj", f"/CN={subject}", cwd=directory)
    signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
    sign = ["openssl", "x509", "-req", "-out", f"{name}.pem"]
    sign += ["-key", f"{name}.key"] if issuer == name else signer
    if extensions:
        (directory / "extensions").write_text(extensions)
        sign += ["-extfile", "extensions"]
    output(*sign, input=request, cwd=directory)


def present(server, directory, *chain):
    """Has a PostgreSQL server show these certificates, the first of which is its own."""
    server.stop()
    certificates = [(directory / f"{name}.pem").read_text() for name in chain]
    (server.directory / "server.pem").write_text("".join(certificates))
    shutil.copyfile(directory / f"{chain[0]}.key", server.directory / "server.key")
    server.start()


def test_joblock_and_psql_accept_the_same_certificates(new_server, scratch):
    server = new_server("postgres")
    database = server.new_database()
    authority = "basicConstraints=critical,CA:true"
    for name, subject, issuer, extensions in [
        ("root", "root", "root", authority),
        ("old-root", "old-root", "old-root", ""),
        ("false-root", "root", "false-root", authority),
        ("middle", "middle", "root", authority),
        ("last", "last", "root", f"{authority},pathlen:0"),
        ("too-deep", "too-deep", "last", authority),
        ("limited", "limited", "root", f"{authority}\nnameConstraints=permitted;DNS:example.com"),
        ("no-signer", "no-signer", "root", f"{authority}\nkeyUsage=digitalSignature"),
        ("old-client", "old-client", "root", ""),
        ("new-client", "new-client", "root", "basicConstraints=CA:false"),
    ]:
        issue(scratch, name, subject, issuer, extensions)
    roots = [(scratch / f"{name}.pem").read_text() for name in ("root", "old-root")]
    (scratch / "roots").write_text("".join(roots))
    store = database.url(f"sslmode=verify-full&sslrootcert={scratch}/roots", host="localhost")

    for subject, issuers, extensions, is_good in [
        ("localhost", ["root"], "", True),
        ("localhost", ["old-root"], "", True),
        ("localhost", ["middle"], "", True),
        ("localhost", ["last", "root"], "", True),
        ("localhost", ["root"], authority, True),
        ("localhost", ["root"], "subjectAltName=IP:127.0.0.1", True),
        ("localhost", ["root"], "subjectAltName=DNS:other", False),
        ("localhost", ["root"], f"{authority}\nextendedKeyUsage=clientAuth", False),
        ("other", ["root"], "", False),
        ("localhost", ["false-root"], "", False),
        ("localhost", ["too-deep", "last"], "", False),
        ("localhost", ["no-signer"], "", False),
        ("localhost", ["old-client"], "", False),
        ("localhost", ["new-client"], "", False),
        ("localhost", ["limited"], f"{authority}\nsubjectAltName=DNS:localhost", False),
    ]:
        issue(scratch, "own", subject, issuers[0], extensions)
        present(server, scratch, "own", *issuers)
        by_psql = run([server.program("psql"), "--no-psqlrc", store, "--command=SELECT 1"])
        verdicts = (by_psql.returncode == 0, SHELL.attempt("job", store=store).ran)
        assert verdicts == (is_good, is_good), (subject, issuers, extensions)


def test_what_psql_finds_in_the_home(new_server, scratch):
    server = new_server("postgres")
    database, own = server.new_database(), scratch / ".postgresql"
    own.mkdir()
    issue(scratch, "root", "root", "root", "basicConstraints=critical,CA:true")
    issue(scratch, "own", "localhost", "root")
    issue(scratch, "client", database.name, "root")
    rules = "local all admin trust\nhostssl all all all cert\n"
    (server.directory / "data/pg_hba.conf").write_text(rules)
    server.options = [f"--ssl-ca-file={scratch}/root.pem"]
    present(server, scratch, "own")

    def attempt():
        spawn = {"env": {"HOME": scratch, "PGSSLMODE": "verify-full"}}
        return SHELL.attempt("job", store=database.url(host="localhost"), spawn=spawn)

    assert_error(attempt(), "not trusted")
    shutil.copy(scratch / "root.pem", own / "root.crt")
    assert_error(attempt(), "client certificate")
    shutil.copy(scratch / "client.pem", own / "postgresql.crt")
    shutil.copy(scratch / "own.key", own / "postgresql.key")
    assert_error(attempt(), "postgresql.key", "is not for")
    shutil.copy(scratch / "client.key", own / "postgresql.key")
    assert attempt().ran

    (scratch / "index").touch()
    (scratch / "number").write_text("01\n")
    settings = "database=index\ncrlnumber=number\ndefault_md=sha256\ndefault_crl_days=1"
    (scratch / "ca.conf").write_text(f"[ca]\ndefault_ca=own\n[own]\n{settings}\n")
    ca = ["openssl", "ca", "-config", "ca.conf", "-cert", "root.pem", "-keyfile", "root.key"]
    output(*showing(LONG_AGO), *ca, "-gencrl", "-out", own / "root.crl", cwd=scratch)
    assert_error(attempt(), "out of date")
    output(*ca, "-gencrl", "-out", own / "root.crl", cwd=scratch)
    assert attempt().ran
    output(*ca, "-revoke", "own.pem", cwd=scratch)
    output(*ca, "-gencrl", "-out", own / "root.crl", cwd=scratch)
    assert_error(attempt(), "has been revoked")


def test_psqls_variables_keep_the_password_from_a_weaker_server(new_server):
    server = new_server("postgres", "--ssl-max-protocol-version=TLSv1.2")
    database = server.new_database()

    def attempt(front=SHELL, **variables):
        return front.attempt("job", store=database.url(), spawn={"env": variables})

    assert attempt(PGSSLMODE="require", PGREQUIREAUTH="!password,!none").ran
    assert attempt(PGSSLMODE="verify-ca", PGSSLROOTCERT=server.directory / "ca.pem").ran
    assert_error(attempt(PGSSLMODE="require", PGSSLMINPROTOCOLVERSION="TLSv1.3"), "TLS failed")
    assert_error(attempt(PGCHANNELBINDING="require"), "SCRAM")
    assert_error(attempt(PGREQUIREAUTH="scram-sha-256"), '"md5"', "PGREQUIREAUTH")
    server.stop()
    server.options = ["--ssl=off"]
    server.start()
    for front in FRONTS:
        assert_error(attempt(front, PGSSLMODE="verify-full"), "does not offer TLS")


@pytest.mark.parametrize("swallows", [False, True], ids=["cut off", "stalled"])
def test_only_prefer_falls_back_to_plain_text(database, swallows):
    with TlsSpoiler(database, swallows) as network:
        assert SHELL.runs("job", store=network.url("failover_after=12"))
        assert_error(SHELL.attempt("job", store=network.url("sslmode=no-verify&failover_after=6")))


def test_postgres_without_tls(new_server):
    server = new_server("postgres")
    database = server.new_database()
    rules = "local all admin trust\nhostnossl all all all md5\n"
    (server.directory / "data/pg_hba.conf").write_text(rules)
    for options in ([], ["--ssl=off"]):
        server.stop()
        server.options = options
        server.start()
        assert SHELL.runs("job", store=database.url())
    refused = SHELL.attempt("job", store=database.url("sslmode=no-verify"))
    assert_error(refused, "does not offer TLS", "sslmode=disable")


def test_channel_binding(new_database):
    database = new_database("postgres")
    bound = database.url("channel_binding=require")
    assert_error(SHELL.attempt("job", store=bound), "SCRAM")
    database.sql(f"ALTER USER {database.name} PASSWORD '{PASSWORD}'")  # Now with SCRAM.
    assert SHELL.runs("job", store=bound)
    assert SHELL.runs("job", store=database.url("channel_binding=disable&sslmode=no-verify"))
    assert_error(SHELL.attempt("job", store=f"{bound}&sslmode=disable"), "needs TLS")


def test_a_client_certificate(own_server):
    database, files = own_server.new_database(), own_server.directory
    if own_server.scheme == "mysql":
        database.sql(f"ALTER USER {database.name} REQUIRE X509")
        own_server.options = [f"--ssl-ca={files}/ca.pem"]
    else:
        rules = "local all admin trust\nhostssl all all all md5 clientcert=verify-ca\n"
        (files / "data/pg_hba.conf").write_text(rules)
        own_server.options = [f"--ssl-ca-file={files}/ca.pem"]
    own_server.stop()
    own_server.start()
    assert_error(SHELL.attempt("job", store=database.url()))
    ours = f"sslcert={files}/server.pem&sslkey={files}/server.key"
    assert SHELL.runs("job", store=database.url(ours))


@pytest.mark.skipif(not MySQL.program, reason="needs JOBLOCK_TEST_MYSQLD")
def test_the_certificate_that_mysql_makes_for_itself(new_server):
    server = new_server("mysql")
    database, data = server.new_database(), server.directory / "data"
    server.stop()
    server.options = [f"--ssl-cert={data}/server-cert.pem", f"--ssl-key={data}/server-key.pem"]
    server.options.append("--require-secure-transport=ON")
    server.start()
    for file in ("ca.pem", "server-cert.pem"):
        named = f"sslrootcert={data}/{file}"
        assert SHELL.runs("job", store=database.url(f"sslmode=verify-ca&{named}"))
        assert_error(SHELL.attempt("job", store=database.url(named)), "sslmode=verify-ca")
    assert SHELL.runs("job", store=database.url())
