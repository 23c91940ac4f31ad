"""A real jankbox-server on a free loopback port."""

import configparser
import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import threading
import time
import weakref
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("JANKBOX_BUILD", "build")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jankbox"
TIMEOUT = 60


def run(program, *arguments):
    """Runs one of the built programs to its end, whatever its exit code."""
    command = [BUILD / "bin" / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


def only_error_line(result, code=1):
    """The one line that a failed command printed."""
    assert result.returncode == code, result
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def wait_until(condition):
    """Asks less often as time passes, since asking takes the CPU from the work that is awaited."""
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        assert waited < TIMEOUT, "the condition never held"
        time.sleep(min(0.01 + waited / 10, 0.1))


def hold_port():
    """Returns a socket that keeps a loopback port from other uses, yet lets a server listen on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class BackgroundServer:
    """Makes a socketserver class serve on a thread for the length of a `with` block."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Server:
    """Runs `init` in `folder`/data. As a context manager, it serves for the length of the block."""

    def __init__(self, folder, port=None, host="127.0.0.1", flags=(), init_flags=()):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        self.device_conf = self.data / "device.conf"
        self.ca = self.data / "ca.pem"
        self.host = host
        if port is None:
            holder = hold_port()
            weakref.finalize(self, holder.close)
            port = holder.getsockname()[1]
        self.port = port
        self.url = f"https://{host}:{self.port}"
        self.flags = list(flags)
        self.process = None
        made = run("jankbox-server", "init", "--data", self.data, "--url", self.url, *init_flags)
        assert made.returncode == 0, made.stderr
        settings = configparser.ConfigParser()
        settings.read(self.device_conf)
        self.enrol_token = settings["upload"]["enrol_token"]
        self.tls = ssl.create_default_context(cafile=self.ca)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    def start(self):
        """Returns once the server answers its health check."""
        with open(self.log, "ab") as log:
            command = [BUILD / "bin/jankbox-server", "serve", "--data", self.data, *self.flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_until(self._healthy)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def stop(self, how=signal.SIGTERM):
        """Any signal but SIGKILL must give a clean exit."""
        process, self.process = self.process, None
        if process is None:
            return
        process.send_signal(how)
        try:
            assert process.wait(TIMEOUT) == 0 or how == signal.SIGKILL, self.log.read_text()
        finally:
            process.kill()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def command(self, *arguments):
        """Runs a jankbox-server command on this installation, whatever its exit code."""
        return run("jankbox-server", *arguments, "--data", self.data)

    def ask(self, *arguments):
        """The JSON result of a command that must succeed."""
        result = self.command(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def api(self, method, path, token):
        """The status and the JSON body of a request under /api/v1."""
        response = self.request(method, "/api/v1/" + path, {"Authorization": f"Bearer {token}"})
        return response.status, json.loads(response.body)

    def export(self):
        """The path of each stored bundle, by its file's name without .tar: as a rule, its id."""
        paths = [Path(bundle["path"]) for bundle in self.ask("export", self.folder / "export")["bundles"]]
        return {path.stem: path for path in paths}

    def connect(self):
        return http.client.HTTPSConnection(self.host, self.port, context=self.tls, timeout=TIMEOUT)

    def request(self, method, path, headers=None, body=None):
        """The response, with its content in `body`."""
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def _healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.request("GET", "/healthz").status == 200
        except ConnectionError:
            return False
