"""Builds of buggy_viewer.c, and one of them running under `jankbox replay record`."""

import subprocess
from pathlib import Path

from server_rig import BUILD, TIMEOUT, ROOT

SOURCE = Path(__file__).with_name("buggy_viewer.c")


def build_viewer(path, *flags, source=SOURCE):
    library = (BUILD / "lib").resolve()
    subprocess.run(["cc", "-g", *flags, source, f"-I{ROOT}/sdk/include", f"-L{library}", "-ljankbox",
                    f"-Wl,-rpath,{library}", "-o", path], check=True, timeout=TIMEOUT)
    return path


def planted_line(bug):
    (number,) = (n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"planted: {bug}" in line)
    return number


class Recorded:
    """A program that answers each line with one. `answers` has all that it said."""

    def __init__(self, agent, *command, flags=()):
        recorder = [BUILD / "bin/jankbox", "replay", "record", "--config=/dev/null", *flags,
                    f"--agent.socket={agent.socket}", "-o", agent.folder / "recorded.log", "--", *command]
        self.process = subprocess.Popen(recorder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                        env={"JANKBOX_SOCKET": str(agent.socket), "PATH": "/usr/bin"})
        self.answers = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate(timeout=TIMEOUT)

    def begin(self, line):
        print(line, file=self.process.stdin, flush=True)

    def await_answer(self):
        self.answers.append(self.process.stdout.readline())
        assert self.answers[-1], "the program has ended"

    def do(self, *lines):
        for line in lines:
            self.begin(line)
            self.await_answer()

    def jank(self):
        self.do("pause 150")
