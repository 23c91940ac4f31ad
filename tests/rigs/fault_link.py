"""The network of the fault run. It keeps account of what passes, and holds one fault at a time."""

import base64
import http.client
import threading
from collections import Counter

from fault_proxy import FaultProxy


def bundle_named_in(headers):
    pairs = dict(pair.split() for pair in headers["Upload-Metadata"].split(","))
    return base64.b64decode(pairs["id"]).decode()


class FaultLink(FaultProxy):
    def __init__(self, upstream):
        super().__init__(upstream)
        self.down = False
        self.receipts = set()
        self.statuses = Counter()  # The server's own.
        self.largest_chunk = self.largest_resend = self.resends = 0
        self._bundle_of = {}
        self._sent_up_to = Counter()
        self._armed = None
        self._lock = threading.Lock()

    def arm(self, method, fault):
        """`fault` meets the next request of an upload that has this method. Returns an event for that."""
        fired = threading.Event()
        self._armed = method, fault, fired
        return fired

    def take_fault(self, method):
        return self._serve

    def _serve(self, exchange):
        if self.down:
            return
        with self._lock:
            if exchange.command == "PATCH":
                self._count_patch(exchange)
            armed = self._armed
            strikes = armed and armed[0] == exchange.command and any(
                route in exchange.path for route in ("/uploads", "/receipts"))
            if strikes:
                self._armed = None
        try:
            if strikes:
                armed[1](exchange)
            else:
                exchange.relay(self.deliver(exchange))
        except http.client.HTTPException:
            pass  # The server was killed as it replied.
        finally:
            if strikes:
                armed[2].set()

    def _count_patch(self, exchange):
        bundle = self._bundle_of[exchange.path.split("/")[-1]]
        offset, size = int(exchange.headers["Upload-Offset"]), int(exchange.headers["Content-Length"])
        self.largest_chunk = max(self.largest_chunk, size)
        self.largest_resend = max(self.largest_resend, self._sent_up_to[bundle] - offset)
        self.resends += offset < self._sent_up_to[bundle]
        self._sent_up_to[bundle] = max(self._sent_up_to[bundle], offset + size)

    def deliver(self, exchange):
        """Hands the request to the server, and returns its response."""
        response = exchange.forward(exchange.read_body())
        self.statuses[response.status] += 1
        if response.status == 201 and exchange.path.endswith("/uploads"):
            self._bundle_of[response.getheader("Location").split("/")[-1]] = bundle_named_in(exchange.headers)
        if response.status == 200 and "/receipts/" in exchange.path:
            self.receipts.add(exchange.path.split("/")[-1])
        return response

    def deliver_part(self, exchange, share):
        """Hands the server that share of the body, and returns the connection, still open."""
        connection = self.upstream.connect()
        part = exchange.rfile.read(int(int(exchange.headers["Content-Length"]) * share))
        connection.request(exchange.command, exchange.path, part, dict(exchange.headers))
        return connection
