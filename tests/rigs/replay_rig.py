"""Records programs in a folder of inputs, deletes the folder, and replays them."""

import fcntl
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from server_rig import BUILD, TIMEOUT, ROOT

SUBJECTS = Path(__file__).with_name("replay_subjects")
FILTER_PROBE = SUBJECTS / "filter_probe.c"
JANKBOX = (BUILD / "bin/jankbox").resolve()
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
builds = tempfile.TemporaryDirectory(prefix="jankbox-subjects-")


@functools.cache
def build(source, *flags, compiler="gcc"):
    program = Path(tempfile.mkdtemp(dir=builds.name)) / Path(source).stem
    subprocess.run([compiler, "-g", "-fsigned-char", SUBJECTS / source, *flags, "-o", program], check=True)
    return program


@functools.cache
def arm64_shim_flags():
    folder = BUILD / "shim-aarch64"
    folder.mkdir(exist_ok=True)
    options = {"check": True, "stdout": sys.stderr, "env": {**os.environ, "CCACHE_BASEDIR": str(ROOT)}}
    # Tests in other processes may be building it too.
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["cmake", "-S", ROOT / "replay/shim", "-B", folder, "-G", "Ninja",
                        "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"],
                       **options)
        subprocess.run(["cmake", "--build", folder], **options)
    return ["--shim", (folder / "libjankbox-replay.so").resolve()]


def with_sdk():
    library = (BUILD / "lib").resolve()
    return f"-I{ROOT}/sdk/include", f"-L{library}", "-ljankbox", f"-Wl,-rpath,{library}"


def seen(result):
    return result.returncode, result.stdout, result.stderr


class ReplayRig:
    def __init__(self, folder):
        self.inputs, self.log = folder / "inputs", folder / "run.log"
        self.flags = ["--config=/dev/null", f"--agent.socket={folder}/none"]
        (self.inputs / "tree/inner").mkdir(parents=True)
        self.write("words", "".join(f"word{number * 7919 % 5003}\n" for number in range(5000)))
        for name in ("tree/a", "tree/inner/b", "tree/inner/c c"):
            self.write(name, f"the word in {name}\n")
        (self.inputs / "tree/link").symlink_to("a")

    def write(self, name, text):
        (self.inputs / name).write_text(text)

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.inputs, env=ENVIRONMENT, check=True, capture_output=True)

    def jankbox(self, command, *arguments, env=ENVIRONMENT, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": b""} | options
        return subprocess.run([JANKBOX, "replay", command, *self.flags, *map(str, arguments)], env=env,
                              timeout=3 * TIMEOUT, **options)

    def record(self, *command, flags=(), **options):
        result = self.jankbox("record", "-o", self.log, *flags, "--", *command, cwd=self.inputs, **options)
        shutil.rmtree(self.inputs)
        return result

    def replay(self, *flags, **options):
        return self.jankbox("run", self.log, *flags, **options)

    def info(self):
        return json.loads(self.jankbox("info", self.log, "--json").stdout)

    def check(self, *command, times=1, status=0, **options):
        """The run must end with `status`, say something, and replay byte for byte."""
        recorded = self.record(*command, **options)
        assert recorded.returncode == status and recorded.stdout + recorded.stderr, recorded
        assert b"not replayable" not in recorded.stderr
        for _ in range(times):
            replayed = self.replay()
            assert replayed.stderr == recorded.stderr
            assert seen(replayed) == seen(recorded)
        return recorded

    def refusal(self, *flags):
        """The last line of a replay that must fail."""
        result = self.replay(*flags)
        assert result.returncode in (1, 125), result
        return result.stderr.decode().splitlines()[-1]
