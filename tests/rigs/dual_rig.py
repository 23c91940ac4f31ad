"""Dual runs of replay_subjects/steps.cc, and a link to the server that can be delayed and cut."""

import contextlib
import os
import queue
import re
import select
import socket
import socketserver
import subprocess
import threading
import time

from replay_rig import ENVIRONMENT, JANKBOX, build
from server_rig import TIMEOUT, ROOT, BackgroundServer

ARM64 = "aarch64-linux-gnu-g++"


def steps(*flags, compiler="g++"):
    return build("steps.cc", "-std=c++20", "-ffp-contract=off", f"-I{ROOT}", *flags, compiler=compiler)


def register(server, program, *flags):
    """The server gets its own build of `program`'s source, with these flags."""
    server.ask("exe", "add", program, "--exe", steps("-DON_SERVER", *flags))


def script(*lines):
    return "".join(f"{line:15}\n" for line in lines).encode()


def echo(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def summary(stderr):
    """Bytes from the server, bytes from the device, and early results, as -v gives them."""
    found = re.search(rb"(\d+) bytes shown from the server and (\d+) from this device; (\d+) early", stderr)
    assert found, stderr
    return tuple(map(int, found.groups()))


def read_through(fd, ending):
    """Reads up to the first `ending`, and no further."""
    seen = b""
    while not seen.endswith(ending):
        assert select.select([fd], [], [], TIMEOUT)[0], f"nothing came after {seen!r}"
        byte = os.read(fd, 1)
        assert byte, f"the output ended after {seen!r}"
        seen += byte
    return seen


class DualDevice:
    def __init__(self, folder, server, program, *flags):
        self.folder, self.program = folder, program
        folder.mkdir(exist_ok=True)
        self.settings = [f"--config={server.device_conf}", f"--agent.state_dir={folder}/state",
                         f"--agent.socket={folder}/none"]
        self.flags = ["--privacy.consent=given", f"--replay.ship_payloads={program}", *flags]

    def command(self, *flags):
        chosen = {str(flag).split("=")[0]: flag for flag in (*self.flags, *flags)}
        return [JANKBOX, "dual", *self.settings, *chosen.values(), "--", self.program]

    def run(self, lines, *flags):
        return subprocess.run(self.command(*flags), input=script(*lines), capture_output=True,
                              cwd=self.folder, env=ENVIRONMENT, timeout=TIMEOUT)

    @contextlib.contextmanager
    def start(self, lines, *flags, **streams):
        """The program's `gate` step holds it, but not the server's build, until `finish`."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        with subprocess.Popen(self.command(*flags), cwd=self.folder, env=ENVIRONMENT, bufsize=0,
                              **streams) as process:
            try:
                process.stdin.write(script(*lines))
                yield process
            finally:
                self.open_gate()
                process.terminate()

    def open_gate(self):
        (self.folder / "gate").touch()

    def finish(self, process):
        """The exit status, and what has not been read yet of stdout and stderr."""
        self.open_gate()
        out, errors = process.communicate(timeout=TIMEOUT)
        return process.returncode, out, errors


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            ends = [self.request, upstream]
            self.server.sockets += ends
            carriers = [threading.Thread(target=self.carry, args=pair, daemon=True)
                        for pair in (ends, ends[::-1])]
            for carrier in carriers:
                carrier.start()
            for carrier in carriers:
                carrier.join()

    def carry(self, source, target):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_the_way = queue.SimpleQueue()
        deliverer = threading.Thread(target=self.deliver, args=(on_the_way, target), daemon=True)
        deliverer.start()
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                on_the_way.put((time.monotonic() + self.server.delay, data))
        on_the_way.put(None)
        deliverer.join()

    def deliver(self, on_the_way, target):
        with contextlib.suppress(OSError):
            for due, data in iter(on_the_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class DelayProxy(BackgroundServer, socketserver.ThreadingTCPServer):
    """Within a `with` block, passes TCP to a loopback port, `delay` seconds late in each direction."""

    daemon_threads = True

    def __init__(self, upstream_port, delay=0):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream_port, self.delay, self.sockets = upstream_port, delay, []
        self.flag = f"--upload.url=https://127.0.0.1:{self.server_address[1]}"

    def __exit__(self, *error):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
