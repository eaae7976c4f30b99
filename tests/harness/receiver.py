"""A receiver of pings on loopback, which accepts and refuses what the real servers do.

The rules are those of healthchecks' hc/api/urls.py and views.py, and of Uptime Kuma's
server/routers/api-router.js.
"""

import contextlib
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
CHECK = "5ec2e75e-c2e7-45ec-8e75-ec2e75ec2e75"
PING_KEY, TOKEN = "s3cretPingKey", "s3cretToken"


@dataclass
class Ping:
    event: str  # start, success, fail or log; for Uptime Kuma, up or down.
    exit_code: int = None
    rid: str = None
    text: str = ""
    milliseconds: float = None


class Receiver(ThreadingHTTPServer):
    """`pings` are those accepted. Clear `open` to hold requests back; `failures` are sent first."""

    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pings, self.requests, self.failures, self.body_limit = [], [], [], 10_000
        self.open = threading.Event()
        self.open.set()
        self.root = f"http://127.0.0.1:{self.server_port}"
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.root = f"https://localhost:{self.server_port}"
        self.check = f"{self.root}/ping/{CHECK}"
        self.push = f"{self.root}/api/push/{TOKEN}"

    def events(self):
        return [ping.event for ping in self.pings]

    def healthchecks(self, path, query, body):
        route = rf"/ping/(?:({UUID})|([-\w]+)/([-\w]+))(?:/(start|fail|log|\d+)|(?<=\w)/)?"
        found = re.fullmatch(route, path)
        if not found:
            return 404
        code, key, slug, event = found.groups()
        if code != CHECK and not (
            key == PING_KEY and (slug == "job" or query.get("create") == "1")
        ):
            return 404
        exit_code = int(event) if event and event.isdigit() else None
        if (exit_code or 0) > 255 or ("rid" in query and not re.fullmatch(UUID, query["rid"])):
            return 400
        if event is None or exit_code is not None:
            event = "fail" if exit_code else "success"
        try:
            text = body[: self.body_limit].decode()  # As a check with keyword filters does.
        except UnicodeDecodeError:
            return 500
        self.pings.append(Ping(event, exit_code, query.get("rid"), text))
        return 200

    def kuma(self, path, query):
        milliseconds = float(query["ping"]) if query.get("ping") else None
        if not 0 <= (milliseconds or 0) <= 86_400_000:
            return 400
        if path.rstrip("/") != f"/api/push/{TOKEN}":
            return 404
        event = "up" if (query.get("status") or "up") == "up" else "down"
        self.pings.append(Ping(event, text=query.get("msg") or "OK", milliseconds=milliseconds))
        return 200


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append(f"{self.command} {url.path}")
        server.open.wait()
        # To Express a repeated key is a list, which equals no word.
        query = {key: ",".join(values) for key, values in parse_qs(url.query, True).items()}
        if server.failures:
            code = server.failures.pop(0)
        elif url.path.startswith("/api/push/"):
            code = server.kuma(url.path, query)
        else:
            code = server.healthchecks(url.path, query, body)
        with contextlib.suppress(ConnectionError):
            self.send_response(code)
            self.send_header("Ping-Body-Limit", str(server.body_limit))
            self.send_header("Location", self.path)
            self.send_header("Content-Length", "0")
            self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receiving(certificates=None):
    with Receiver(certificates) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01]).start()
        try:
            yield receiver
        finally:
            receiver.open.set()
            receiver.shutdown()
