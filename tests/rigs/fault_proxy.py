"""A TLS endpoint in front of a real server, which passes each request on unless a test gives it a fault."""

import http.server
import socket
import ssl
import threading

from server_rig import BackgroundServer


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request. A fault gets it with the body unread; if it sends no reply, the link drops."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.close_connection = True
        self.server.requests.append((self.command, self.path, self.headers))
        self.server.take_fault("PROOF" if self.path.endswith("/proof") else self.command)(self)

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PATCH = serve

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def forward(self, body, without=()):
        headers = {name: value for name, value in self.headers.items()
                   if name not in ("Content-Length", *without)}
        return self.server.upstream.request(self.command, self.path, headers, body)

    def reply(self, status, headers=(), body=b""):
        self.send_response_only(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.send_header("Connection", "keep-alive" if self.server.keep_alive else "close")
        self.end_headers()
        self.wfile.write(body)

    def relay(self, response):
        headers = [pair for pair in response.getheaders() if pair[0].lower() != "transfer-encoding"]
        self.reply(response.status, headers, response.body)

    def pass_on(self):
        self.relay(self.forward(self.read_body()))


def answer(status, headers=(), body=b""):
    """The fault of giving this reply in the server's place."""
    def fault(exchange):
        exchange.read_body()
        exchange.reply(status, headers, body)
    return fault


class FaultProxy(BackgroundServer, http.server.ThreadingHTTPServer):
    """Serves within a `with` block, under the server's own certificate unless it is given another."""

    def __init__(self, upstream, certificate=None, receive_buffer=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.upstream = upstream
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.requests = []
        self.connections = 0
        # libcurl repeats a request whose kept connection drops. With none kept, it reports the drop.
        self.keep_alive = False
        self.closing = threading.Event()
        self._faults = {}
        self.use_certificate(certificate or upstream.data / "server.pem", upstream.data / "server.key")

    def use_certificate(self, certificate, key):
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)

    def __exit__(self, *error):
        self.closing.set()
        super().__exit__(*error)

    def inject(self, method, *faults):
        """The next requests with this method meet these faults, one each. A proof's method is PROOF."""
        self._faults.setdefault(method, []).extend(faults)

    def take_fault(self, method):
        faults = self._faults.get(method)
        return faults.pop(0) if faults else Exchange.pass_on

    def seen(self, method, path_end=""):
        """The headers of each such request so far."""
        return [headers for command, path, headers in self.requests
                if command == method and path.endswith(path_end)]

    def finish_request(self, request, client_address):
        self.connections += 1
        try:
            with self._tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, client_address)
        except OSError:
            pass  # Clients refuse certificates and hang up in these tests.
