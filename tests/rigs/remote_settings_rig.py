"""Agents that take settings from a server, the server's side of that, and a proxy between them."""

import select
import signal
import socket
import socketserver
import sqlite3
from contextlib import closing

from agent_rig import Agent
from server_rig import TIMEOUT, BackgroundServer, wait_until


class ManagedAgent(Agent):
    """An agent whose triggers and windows are set in a file, where a server can override them."""

    def __init__(self, folder, server, *flags, **options):
        super().__init__(folder, **options)
        in_file = ("--trigger.", "--capture.", "--privacy.consent")
        self.defaults = [flag[2:] for flag in self.flags if flag.startswith(in_file)]
        self.conf = self.folder / "local.conf"
        self.write_settings()
        self.flags = [*(flag for flag in self.flags if not flag.startswith(in_file)),
                      f"--config={server.device_conf}", f"--config={self.conf}", *map(str, flags)]

    def write_settings(self, *lines):
        self.conf.write_text("\n".join([*self.defaults, "upload.checkin = 300ms", *lines]))

    def reload(self, *lines):
        """Returns the settings' status once the agent has read these lines, in place of the last."""
        self.write_settings(*lines)
        tries = self.status()["settings"]["reloads"]
        self.process.send_signal(signal.SIGHUP)
        return self.await_status(lambda status: status["settings"]["reloads"] > tries)["settings"]

    def await_status(self, condition):
        wait_until(lambda: condition(self.status()))
        return self.status()

    def await_version(self, version):
        return self.await_status(lambda status: status["settings"]["version"] == version)

    def await_checkins(self, count=2):
        """The second is the first that surely began after this call."""
        wanted = self.status()["device"]["checkins"] + count
        return self.await_status(lambda status: status["device"]["checkins"] >= wanted)

    def device_id(self):
        return self.await_status(lambda status: status["device"]["id"])["device"]["id"]


def set_remotely(server, *arguments):
    """The version that this `settings` command makes."""
    return server.ask("settings", *arguments)["version"]


def select_rows(server, query):
    with closing(sqlite3.connect(f"file:{server.data}/catalog.db?mode=ro", uri=True)) as catalog:
        return catalog.execute(query).fetchall()


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        headers = [line.decode().strip() for line in iter(self.rfile.readline, b"\r\n")]
        self.server.requests.append((method, target))
        if self.server.credentials and f"Proxy-Authorization: Basic {self.server.credentials}" not in headers:
            self.wfile.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {upstream: self.connection, self.connection: upstream}
            while ready := select.select(list(other), [], [], TIMEOUT)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class ConnectProxy(BackgroundServer, socketserver.ThreadingTCPServer):
    """An HTTP proxy within a `with` block. Whatever name it is asked for, it tunnels to one loopback port."""

    daemon_threads = True

    def __init__(self, upstream_port, credentials=None):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.upstream_port = upstream_port
        self.credentials = credentials
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.requests = []

    def handle_error(self, request, client_address):
        pass  # Either end may hang up.
