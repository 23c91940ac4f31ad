"""A synthetic fleet, as files or on a server, and a receiver for webhooks."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from server_rig import BUILD, BackgroundServer

TIMEOUT = 600
OLD, NEW = "synthetic-1.0", "synthetic-1.1"


def call(program, *arguments, **options):
    return subprocess.run([BUILD / program, *map(str, arguments)], capture_output=True, text=True,
                          timeout=TIMEOUT, **options)


def output(program, *arguments):
    result = call(program, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_fleet(folder, *options):
    """What was planted in each bundle, by its id."""
    planted = json_lines(output("tests/bin/synthetic-fleet", "files", folder, *options))
    return {row["id"]: row for row in planted}


def fill(server, *options):
    output("tests/bin/synthetic-fleet", "catalog", "--data", server.data, *options)


def analyzed_groups(server):
    listing = output("bin/jankbox-server", "groups", "--data", server.data, "--wait", "--json")
    return json.loads(listing)["groups"]


class Receiver(BackgroundServer, ThreadingHTTPServer):
    """Keeps what is posted to /hook. `answer` gives each request's status, and may block."""

    def __init__(self, answer=lambda: 200):
        super().__init__(("127.0.0.1", 0), Hook)
        self.answer = answer
        self.accepted, self.paths = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.paths.append(self.path)
        status = self.server.answer()
        if status == 200:
            self.server.accepted.append(json.loads(body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
