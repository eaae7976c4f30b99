"""Database servers of the tests' own: a temporary data directory and a free loopback port."""

import abc
import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from harness.process import free_port

PASSWORD = "s3cret/?#%@: ü"
"""Every user's password. It needs each kind of escape that a URL has."""

_numbers = itertools.count(1)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def make_certificates(directory):
    """A CA, ca.pem, and the certificate server.pem that it gave to `localhost` alone."""
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
    output(*new, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=directory)
    output(
        *new,
        *("-subj", "/CN=localhost", "-keyout", "server.key", "-out", "server.pem"),
        *("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=DNS:localhost"),
        *("-addext", "basicConstraints=CA:FALSE"),
        cwd=directory,
    )


class Daemon(abc.ABC):
    """A server process with a directory of its own, for the length of a `with` block."""

    stop_signal = signal.SIGTERM

    def __init__(self, *options: str, host="127.0.0.1", prefix: Sequence[str] = ()):
        """`prefix` is a command that the server is started through."""
        self.options, self.host, self.prefix = list(options), host, list(prefix)
        self.port = free_port()
        self.process = None
        self.directory = Path(tempfile.mkdtemp(prefix="joblock-server-"))
        self.directory.chmod(0o755)
        self.log = self.directory / "log"
        # Servers refuse to run as root.
        self.as_owner = []
        if os.geteuid() == 0:
            self.as_owner = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.write_files()
            if self.as_owner:
                output("chown", "-R", "nobody:", self.directory)
            self.install()
            self.start()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *self.as_owner, *self.command()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(120)

    def write_files(self):
        make_certificates(self.directory)

    @abc.abstractmethod
    def install(self): ...

    @abc.abstractmethod
    def command(self): ...

    @abc.abstractmethod
    def is_ready(self): ...


class Server(Daemon):
    scheme: str
    key: str
    """A value for the `key` option."""
    take_key: str
    """How an existing script takes that lock. It selects 1 if it got it."""

    def sql(self, statements, database=None):
        """Runs `statements` as the administrator: a line for each row, with tabs."""
        return output(*self.client(database), input=statements)

    def is_ready(self):
        return subprocess.run(self.client(), input=b"SELECT 1", capture_output=True).returncode == 0

    def new_database(self):
        """An empty database, owned by a user of the same name."""
        name = self.new_user()
        self.create_database(name)
        return Database(self, name)

    def new_user(self):
        name = f"app{next(_numbers)}"
        self.create_user(name)
        return name


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def url(self, options="", *, user=None, password=PASSWORD, host=None, port=None, name=None):
        login = f"{user or self.name}:{quote(password, safe='')}"
        place = f"{host or self.server.host}:{port or self.server.port}/{name or self.name}"
        return f"{self.server.scheme}://{login}@{place}" + (f"?{options}" if options else "")

    def sql(self, statements):
        return self.server.sql(statements, self.name)

    def sessions(self):
        return self.server.sessions(self.name)

    def drop(self):
        self.server.drop_database(self.name)

    def kill_sessions(self):
        sessions = self.sessions()
        assert sessions
        for session in sessions:
            self.server.kill_session(session)


class MariaDB(Server):
    scheme = "mysql"
    key = "legacy 'payouts'"
    take_key = "SELECT GET_LOCK('legacy ''payouts''', 0);"
    program = "/usr/sbin/mariadbd"

    @property
    def socket(self):
        return self.directory / "socket"

    def basics(self):
        # A server that starts deletes every temporary table in its tmpdir, another server's too.
        places = [f"--datadir={self.directory}/data", f"--tmpdir={self.directory}"]
        return ["--no-defaults", *places, "--innodb-log-file-size=8M"]

    def install(self):
        output(
            *(*self.as_owner, "mariadb-install-db", *self.basics()),
            *("--auth-root-authentication-method=normal", "--skip-test-db"),
            cwd=self.directory,
        )

    def command(self):
        return [
            *(self.program, *self.basics(), f"--socket={self.socket}", "--skip-name-resolve"),
            *(f"--bind-address={self.host}", f"--port={self.port}"),
            *(f"--ssl-cert={self.directory}/server.pem", f"--ssl-key={self.directory}/server.key"),
            # Times must not depend on the server's zone.
            *("--default-time-zone=+07:00", "--innodb-flush-log-at-trx-commit=2", *self.options),
        ]

    def client(self, database=None):
        return [
            *("mariadb", "--no-defaults", f"--socket={self.socket}", "--user=root", "--batch"),
            *("--skip-column-names", "--unbuffered", "--default-character-set=utf8mb4"),
            *([database] if database else []),
        ]

    def create_user(self, name):
        self.sql(f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'")

    def create_database(self, name):
        self.sql(f"CREATE DATABASE {name}; GRANT ALL ON {name}.* TO {name}")

    def drop_database(self, name):
        self.sql(f"DROP DATABASE {name}")

    def sessions(self, database):
        ours = f"db = '{database}' AND user <> 'root'"
        return self.sql(f"SELECT id FROM information_schema.processlist WHERE {ours}").split()

    def kill_session(self, session):
        self.sql(f"KILL {session}")


class MySQL(MariaDB):
    """Debian has no MySQL. It is tested when JOBLOCK_TEST_MYSQLD names its `mysqld`."""

    program = os.environ.get("JOBLOCK_TEST_MYSQLD", "")

    def basics(self):
        return ["--no-defaults", f"--datadir={self.directory}/data", "--mysqlx=OFF"]

    def install(self):
        command = [*self.as_owner, self.program, *self.basics(), "--initialize-insecure"]
        output(*command, cwd=self.directory)

    def client(self, database=None):
        return [str(Path(self.program).with_name("mysql")), *super().client(database)[1:]]


class PostgreSQL(Server):
    scheme = "postgres"
    key = "-4294967298"
    take_key = "SELECT pg_try_advisory_lock(-4294967298)::int;"
    stop_signal = signal.SIGINT

    @property
    def socket(self):
        return self.directory

    @staticmethod
    def program(name):
        return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))

    def install(self):
        output(
            *(*self.as_owner, self.program("initdb"), "--no-sync", "--encoding=UTF8"),
            *("--no-locale", "--username=admin", "--auth=trust", "data"),
            cwd=self.directory,
        )
        rules = "local all admin trust\nlocal all all md5\nhost all all all md5\n"
        rules += "local replication admin trust\n"
        (self.directory / "data/pg_hba.conf").write_text(rules)

    def command(self):
        return [
            *(self.program("postgres"), "-D", "data", "-k", self.socket, "-h", self.host),
            *(f"--port={self.port}", "--ssl=on", f"--ssl-cert-file={self.directory}/server.pem"),
            *(f"--ssl-key-file={self.directory}/server.key", "--max-connections=150"),
            *("--timezone=Asia/Bangkok", "--fsync=off", *self.options),
        ]

    def client(self, database=None):
        return [
            *(self.program("psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only"),
            *("--field-separator=\t", "--set=ON_ERROR_STOP=1", f"--host={self.socket}"),
            *(f"--port={self.port}", "--username=admin"),
            f"dbname={database or 'postgres'} client_encoding=UTF8",
        ]

    def create_user(self, name):
        # SCRAM is slow by design, so only the tests of logging in use it.
        self.sql(f"SET password_encryption = md5; CREATE USER {name} PASSWORD '{PASSWORD}'")

    def create_database(self, name):
        self.sql(f"CREATE DATABASE {name} OWNER {name}")

    def drop_database(self, name):
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def sessions(self, database):
        return self.sql(
            f"SELECT pid FROM pg_stat_activity WHERE datname = '{database}' AND usename <> 'admin'"
        ).split()

    def kill_session(self, session):
        self.sql(f"SELECT pg_terminate_backend({session})")


class Standby(PostgreSQL):
    """A streaming copy of `primary`."""

    def __init__(self, primary, *options):
        super().__init__(*options)
        self.primary = primary

    def install(self):
        output(
            *(*self.as_owner, self.program("pg_basebackup"), "--pgdata=data", "--no-sync"),
            *(f"--host={self.primary.socket}", f"--port={self.primary.port}", "--username=admin"),
            *("--write-recovery-conf", "--checkpoint=fast"),
            cwd=self.directory,
        )


class Pgpool(Daemon):
    """In front of a primary and its standby. It sends every read that it may to the standby."""

    stop_signal = signal.SIGINT

    def __init__(self, database, standby):
        super().__init__()
        self.database, self.standby = database, standby

    def write_files(self):
        settings = {
            "backend_clustering_mode": "streaming_replication",
            "listen_addresses": self.host,
            "port": self.port,
            "pcp_listen_addresses": self.host,
            "pcp_port": free_port(),
            "pid_file_name": self.directory / "pid",
            "num_init_children": 4,
            "sr_check_user": "admin",
            "pool_passwd": "",
            "allow_clear_text_frontend_auth": "on",
        }
        for name in ("socket_dir", "pcp_socket_dir", "wd_ipc_socket_dir", "logdir"):
            settings[name] = self.directory
        for weight, server in enumerate([self.database.server, self.standby]):
            settings[f"backend_hostname{weight}"] = server.socket
            settings[f"backend_port{weight}"] = server.port
            settings[f"backend_weight{weight}"] = weight
        lines = [f"{name} = '{value}'\n" for name, value in settings.items()]
        (self.directory / "pgpool.conf").write_text("".join(lines))
        (self.directory / "pcp.conf").touch()

    def install(self):
        """It keeps no data."""

    def command(self):
        files = ["-f", self.directory / "pgpool.conf", "-F", self.directory / "pcp.conf"]
        return ["/usr/sbin/pgpool", "--dont-detach", *files]

    def is_ready(self):
        return "successfully started" in self.log.read_text()


class PgBouncer(Daemon):
    """In front of one database. Its options are lines of pgbouncer.ini."""

    def __init__(self, database, *options, port=None):
        super().__init__(*options)
        self.database, self.port = database, port or self.port

    def write_files(self):
        server = self.database.server
        (self.directory / "users").write_text(f'"{self.database.name}" "{PASSWORD}"\n')
        lines = [
            *("[databases]", f"* = host={server.host} port={server.port}", "[pgbouncer]"),
            *(f"listen_addr = {self.host}", f"listen_port = {self.port}", "unix_socket_dir ="),
            *("auth_type = md5", "auth_file = users", *self.options),
        ]
        (self.directory / "pgbouncer.ini").write_text("\n".join(lines) + "\n")

    def install(self):
        """It keeps no data."""

    def command(self):
        return ["/usr/sbin/pgbouncer", "pgbouncer.ini"]

    def is_ready(self):
        return "process up" in self.log.read_text()


SERVERS = {"mariadb": MariaDB, "postgres": PostgreSQL} | ({"mysql": MySQL} if MySQL.program else {})
