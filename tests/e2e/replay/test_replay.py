"""Programs replay byte for byte, with their inputs gone."""

import functools
import hashlib
import http.server
import json
import os
import pty
import shlex
import signal
import ssl
import subprocess
import threading

import pytest

from replay_rig import ENVIRONMENT, JANKBOX, ReplayRig, build, seen, with_sdk

PYTHON = ("import datetime, os, random, uuid; print(random.random(), uuid.uuid4(), datetime.datetime.now(),"
          " hash('a'), set('replay'), os.listdir('tree'), open('words').read(20), os.getpid())")
DATABASE = "sqlite3 db 'create table t(a)' '.import words t'"


@pytest.fixture
def rig(tmp_path):
    return ReplayRig(tmp_path)


@pytest.mark.parametrize("prepare, command", [
    (":", "date +%c.%N"),
    (":", "shuf words"),
    (":", "sort -R words"),
    (":", "gzip -c words"),
    ("""echo '{"a": [1, 2]}' > in.json""", "jq '.a, now' in.json"),
    (DATABASE, "sqlite3 db 'update t set a = a || random()' 'select * from t order by random() limit 9'"),
    (":", f'python3 -c "{PYTHON}"'),
])
def test_ten_times_in_ten(rig, prepare, command):
    rig.shell(prepare)
    rig.check(*shlex.split(command), times=10)


@pytest.mark.parametrize("command, scheme, times", [
    ("curl -sSi", "http", 10), ("wget -O-", "http", 1), ("curl -sSi --cacert certificate", "https", 1)])
def test_a_download_from_a_server_that_is_gone(rig, command, scheme, times):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=rig.inputs)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        if scheme == "https":
            rig.shell("openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
                      " -keyout key -out certificate")
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(rig.inputs / "certificate", rig.inputs / "key")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        answering = threading.Thread(target=server.handle_request, daemon=True)
        answering.start()
        recorded = rig.record(*command.split(), f"{scheme}://localhost:{server.server_port}/words")
    assert recorded.returncode == 0 and b"word5002" in recorded.stdout, recorded.stderr
    for _ in range(times):
        assert seen(rig.replay()) == seen(recorded)


@pytest.mark.parametrize("command", [
    "cat words tree/a", "ls -lR", "find . -ls", "grep -rn word1 .", "sed s/word/w/ words", "wc words",
    "awk 'BEGIN { srand() } { print rand(), $1 }' words", "tar cf - tree", "cp -av tree copy",
    "mv -v words w",
    "dd if=words bs=999", "od -N64 /dev/urandom", "du -a", "stat words", "id", "whoami", "hostname", "df .",
    "uname -a", "mktemp -p .", "sha256sum words", "xz -c words", "zstd -c words", "rm -rv tree", "tac words",
    "perl -e 'print rand, time, $$, localtime() . <tree/*>, <>' tree/a", "env TZ=Asia/Tokyo date",
    "bash -c 'read x < words; echo $x $RANDOM $$ tree/*; printf %s $EPOCHREALTIME >&2'",
    "diff -y words words", "openssl rand -hex 8",
])
def test_everyday_programs(rig, command):
    rig.check(*shlex.split(command))


def test_a_sort_that_is_large_enough_for_threads(rig):
    rig.shell("seq 200000 | shuf > many")
    rig.check("sort", "--parallel=2", "many", times=2)
    assert rig.info()["threads"] == 2


def test_git_log(rig):
    rig.shell("git init && git add . && git -c user.name=A -c user.email=a@example.org commit -m words")
    assert b"tree/inner/b" in rig.check("git", "log", "--stat").stdout


@pytest.mark.parametrize("family", ["files", "streams", "folders", "sockets", "machine", "signals"])
def test_a_family_of_calls(rig, family):
    recorded = rig.check(build("families.c"), family)
    fortified = build("families.c", "-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")
    assert seen(rig.replay("--exe", fortified)) == seen(recorded)


def test_the_standard_library_of_cpp(rig):
    rig.check(build("standard_library.cc", compiler="g++"), input=b"typed", times=3)


@pytest.mark.parametrize("sharing, flags, times", [
    ("condition", [], 10), ("rwlock", [], 3), ("semaphore", [], 3), ("pipe", [], 3), ("rand", [], 3),
    ("nothing", ["--serial"], 10), ("condition", ["--serial"], 3), ("rwlock", ["--serial"], 3)])
def test_four_threads(rig, sharing, flags, times):
    command = [build("threads.c"), sharing]
    assert len({subprocess.check_output(command) for _ in range(5)}) > 1, "unrecorded runs must vary"
    rig.check(*command, flags=flags, times=times)


def test_an_exit_while_other_threads_print(tmp_path):
    for attempt in range(15):
        ReplayRig(tmp_path / str(attempt)).check(build("threads.c"), "exit")


def test_python_threads_in_serial_mode(rig):
    script = ("import concurrent.futures as f, random, time\n"
              "def work(n): time.sleep(random.random() / 500); print(n)\n"
              "list(f.ThreadPoolExecutor(4).map(work, range(40)))")
    rig.check("python3", "-c", script, flags=["--serial"], times=2)


def test_status_and_the_order_of_both_streams(rig):
    command = ["cat", "tree/a", "absent", "tree/inner/b"]
    recorded = rig.record(*command, stderr=subprocess.STDOUT)
    assert recorded.returncode == 1 and seen(rig.replay(stderr=subprocess.STDOUT)) == seen(recorded)
    outcome = json.loads(rig.replay("--json").stdout)
    assert outcome["faithful"] and outcome["output_sha256"] == hashlib.sha256(recorded.stdout).hexdigest()


@pytest.mark.parametrize("command", ["cat holes", "xz -dc holes.xz"])
def test_output_that_went_to_a_file(rig, tmp_path, command):
    rig.shell("(cat words; head -c 100000 /dev/zero; cat words) > holes; xz -k holes")
    with open(tmp_path / "out", "wb") as out:
        assert rig.record(*command.split(), stdout=out).stderr == b""
    assert rig.replay().stdout == (tmp_path / "out").read_bytes()


def test_output_that_went_to_a_terminal(rig):
    ours, theirs = pty.openpty()
    rig.record("ls", "--color=auto", "tree", stdout=theirs, env=ENVIRONMENT | {"TERM": "xterm"})
    shown = os.read(ours, 4096).replace(b"\r\n", b"\n")
    os.close(ours)
    os.close(theirs)
    assert b"\x1b[" in shown and rig.replay().stdout == shown


def test_a_run_that_was_stopped_from_outside(rig):
    command = [JANKBOX, "replay", "record", *rig.flags, "-o", rig.log, "--", "cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=ENVIRONMENT) as recorder:
        for line in (b"one\n", b"two\n"):
            os.write(recorder.stdin.fileno(), line)
            assert recorder.stdout.readline() == line
        recorder.terminate()
        assert recorder.wait() == -signal.SIGTERM
    replayed = rig.replay()
    assert replayed.returncode == -signal.SIGTERM and replayed.stdout.startswith(b"one\n")


def test_the_log_holds_only_some_of_the_environment(rig):
    env = ENVIRONMENT | {"UNREAD": "unread-value", "A_TOKEN": "secret-value", "ASKED": "a", "KEPT": "k"}
    script = ("import ctypes, os; c = ctypes.CDLL(None); c.getenv.restype = ctypes.c_char_p;"
              "c.getenv(b'A_TOKEN'); print(c.getenv(b'ASKED'), os.environ['KEPT'])")
    rig.check("python3", "-c", script, env=env, flags=["--env", "KEPT"])
    assert b"unread-value" not in rig.log.read_bytes() and b"secret-value" not in rig.log.read_bytes()


@pytest.mark.parametrize("lines, from_start", [(100, True), (30000, False)])
def test_a_long_run_replays_from_a_checkpoint(rig, lines, from_start):
    numbers = "".join(f"{number}\n" for number in range(lines)).encode()
    recorded = rig.record(build("long_run.c", *with_sdk()), "checkpoints", input=numbers,
                          flags=["--replay.max_log=128KiB"])
    replayed = rig.replay()
    assert (replayed.returncode, replayed.stderr) == (0, b"")
    assert rig.log.stat().st_size <= 128 * 1024 and (rig.info()["first_checkpoint"] == 0) == from_start
    assert len(replayed.stdout) > 1000 and recorded.stdout.endswith(replayed.stdout)
    assert (replayed.stdout == recorded.stdout) == from_start


def test_the_debugger_stops_at_the_crash(rig):
    rig.record(build("misdeeds.c"), "segfault", input=b"the input\n")
    session = rig.replay("--gdb", input=b"run\nprint line\nquit\n")
    assert b"SIGSEGV" in session.stdout and b'= "the input\\n"' in session.stdout, session
    assert b"diverged" not in session.stderr
