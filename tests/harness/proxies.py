"""What may stand between joblock and a test's server. Each listens on a free loopback port."""

import contextlib
import itertools
import socket
import socketserver
import struct
import threading
import time


class Proxy(socketserver.ThreadingTCPServer):
    """Serves each client on a thread, for the length of a `with` block."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, database):
        super().__init__(("127.0.0.1", 0), None)
        self.database, self.port = database, self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, options=""):
        return self.database.url(options, port=self.port)

    def dial(self):
        return socket.create_connection((self.database.server.host, self.database.server.port))

    def finish_request(self, request, _address):
        with contextlib.suppress(OSError):
            self.serve(request)


class Relay(Proxy):
    """A network. It holds each request back for `delay`, and everything while not `flowing`."""

    def __init__(self, database, delay=0):
        super().__init__(database)
        self.delay, self.requests = delay, []
        self.flowing = threading.Event()
        self.flowing.set()

    def serve(self, client):
        with self.dial() as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.answer, args=[server, client], daemon=True).start()
            try:
                while request := client.recv(1 << 16):
                    self.requests.append(request)
                    time.sleep(self.delay)
                    self.flowing.wait()
                    server.sendall(self.alter(request))
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def answer(self, server, client):
        with contextlib.suppress(OSError):
            while answer := server.recv(1 << 16):
                self.flowing.wait()
                client.sendall(answer)
            client.shutdown(socket.SHUT_RDWR)

    def alter(self, request):
        return request

    def stall(self, seconds):
        self.flowing.clear()
        timer = threading.Timer(seconds, self.flowing.set)
        timer.start()
        return timer


class Balancer(Relay):
    """Gives each connection to the next of `ports`, as a pooler's processes share one port."""

    def __init__(self, database, ports):
        super().__init__(database)
        self.ports = itertools.cycle(ports)

    def dial(self):
        return socket.create_connection(("127.0.0.1", next(self.ports)))


class Impostor(Proxy):
    """Logs anyone in to what looks like PostgreSQL, and announces `parameters`."""

    def __init__(self, database, **parameters):
        super().__init__(database)
        self.parameters = parameters

    def serve(self, client):
        while len(read_body(client)) == 4:  # A request for TLS.
            client.sendall(b"N")
        facts = [message(b"S", f"{k}\0{v}\0".encode()) for k, v in self.parameters.items()]
        client.sendall(b"".join([message(b"R", bytes(4)), *facts, message(b"Z", b"I")]))


class TlsSpoiler(Relay):
    """A middlebox that lets plain text through, and cuts off or swallows a TLS handshake."""

    def __init__(self, database, swallows):
        super().__init__(database)
        self.swallows = swallows

    def alter(self, request):
        before, hello, _ = request.partition(b"\x16\x03\x01")
        if hello and not self.swallows:
            raise ConnectionResetError
        return before


class SharingPooler(Proxy):
    """Lends a PostgreSQL session for one transaction, the one that it last got back.

    Like Supavisor, it opens sessions under a name of its own, and sets nothing in them. It can also
    give its clients the real process of its first session.
    """

    def __init__(self, database, name, tells_process=False):
        super().__init__(database)
        self.name, self.idle = name, []
        first, key = self.open_session()
        self.idle.append(first)
        self.key = key if tells_process else message(b"K", bytes(8))

    def open_session(self):
        session = socket.socket(socket.AF_UNIX)
        session.connect(f"{self.database.server.socket}/.s.PGSQL.{self.database.server.port}")
        login = f"user\0admin\0database\0{self.database.name}\0application_name\0{self.name}\0\0"
        session.sendall(message(b"", struct.pack("!HH", 3, 0) + login.encode()))
        (key,) = (answer for answer in until_ready(session) if answer.startswith(b"K"))
        return session, key

    def settings(self):
        """Those that clients have left in the sessions."""
        sql = b"SELECT name FROM pg_settings WHERE source = 'session'\0"
        for session in self.idle:
            session.sendall(message(b"Q", sql))
        return [row for it in self.idle for row in until_ready(it) if row.startswith(b"D")]

    def serve(self, client):
        while len(read_body(client)) == 4:  # A request for TLS.
            client.sendall(b"N")
        client.sendall(message(b"R", bytes(4)) + self.key + message(b"Z", b"I"))
        batch = b""
        while not (request := read_message(client)).startswith(b"X"):
            batch += request
            if request[:1] in b"SQ":
                session = self.idle.pop() if self.idle else self.open_session()[0]
                session.sendall(batch)
                answers, batch = until_ready(session), b""
                self.idle.append(session)
                client.sendall(b"".join(answers))

    def server_close(self):
        super().server_close()
        for session in self.idle:
            session.close()


def message(kind, body):
    return kind + struct.pack("!I", len(body) + 4) + body


def read_exactly(connection, size):
    data = connection.recv(size, socket.MSG_WAITALL) if size else b""
    if len(data) < size:
        raise ConnectionResetError
    return data


def read_body(connection):
    (size,) = struct.unpack("!I", read_exactly(connection, 4))
    return read_exactly(connection, size - 4)


def read_message(connection):
    return message(read_exactly(connection, 1), read_body(connection))


def until_ready(session):
    answers = [read_message(session)]
    while not answers[-1].startswith(b"Z"):
        answers.append(read_message(session))
    return answers
