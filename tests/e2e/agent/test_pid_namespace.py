"""A process in a container knows threads by other numbers than the kernel's events do."""

import json
import subprocess
import sys

import pytest

from server_rig import BUILD, TIMEOUT, only_error_line, run


@pytest.fixture
def boxed_python(root, tmp_path):
    """Starts Python as the first process of a new PID namespace. /proc stays the machine's."""
    path = tmp_path / "boxed-python"
    path.write_text(f'#!/bin/sh\nexec /usr/bin/unshare --pid --fork --kill-child {sys.executable} "$@"\n')
    path.chmod(0o755)
    return path


# The link names the thread as the mounted /proc knows it, which the SDK does not rely on.
KERNEL_TID = "def kernel_tid(): return int(os.readlink('/proc/thread-self').split('/')[-1])"


def test_threads_that_come_and_go_get_the_kernels_ids(start_agent, disk, boxed_python):
    agent = start_agent(disk=disk)
    app = agent.app(python=boxed_python)
    assert app.do("os.getpid()") == 1
    app.do(KERNEL_TID)
    app.do("def mark(): sdk.counter(sdk.name(b'kernel_tid'), kernel_tid())")
    app.do("mark()\nfor _ in range(20): in_thread(mark); time.sleep(0.001)")
    app.do("marked = threading.Event()\n"
           "threading.Thread(target=lambda: (mark(), marked.set(), time.sleep(600)), daemon=True).start()\n"
           "marked.wait()")
    bundle = agent.report()
    rows = bundle.rows("app", name="kernel_tid")
    assert len({row["value"] for row in rows}) == 22
    assert [row["tid"] for row in rows] == [row["value"] for row in rows]
    assert {row["pid"] for row in rows} == {rows[0]["value"]}
    assert "unjoined_threads" not in bundle.lost


def test_a_jank_is_explained_after_its_thread_and_its_app_have_gone(start_agent, disk, boxed_python):
    agent = start_agent("--trigger.jank=100ms", "--capture.after=1s", disk=disk)
    app = agent.app(python=boxed_python)
    app.do(KERNEL_TID)
    app.do("def draw(): frame = sdk.frame_begin(0, 16 * MS); time.sleep(1); sdk.frame_end(frame); "
           "tids.append(kernel_tid())")
    [tid] = app.do("tids = []; in_thread(draw); tids")
    app.begin("os._exit(0)")
    [bundle] = agent.await_staged()
    [glitch] = json.loads(run("jankbox", "show", "--json", bundle.path).stdout)["glitches"]
    assert (glitch["tid"], glitch["root_cause"]) == (tid, "sleep")


def test_a_crash_has_its_thread_and_its_site(start_agent, disk, boxed_python):
    agent = start_agent(disk=disk)
    app = agent.app(python=boxed_python)
    app.do("import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))")
    app.begin("in_thread(lambda: (sdk.begin(sdk.name(b'decode')), ctypes.string_at(8)))")
    [bundle] = agent.await_staged()
    [crash] = json.loads(run("jankbox", "show", "--json", bundle.path).stdout)["glitches"]
    assert (crash["kind"], crash["site"]) == ("crash", "decode")
    assert crash["tid"] not in (None, crash["pid"])


def test_a_freeze_names_the_kernels_thread_with_no_kernel_events(start_agent, boxed_python):
    agent = start_agent("--trigger.freeze=200ms", "--capture.max_length=1s", "--capture.before=0")
    app = agent.app(python=boxed_python)
    app.do(KERNEL_TID)
    [tid] = app.do("tids = []; begun = threading.Event()\n"
                   "def hang(): tids.append(kernel_tid()); begun.set(); "
                   "sdk.frame_begin(0, MS); time.sleep(600)\n"
                   "threading.Thread(target=hang, daemon=True).start(); begun.wait(); tids")
    assert agent.await_staged()[0].triggers[0]["tid"] == tid


def in_container(program, *arguments, own_proc=True):
    command = ["unshare", "--pid", "--fork", "--kill-child", *(["--mount-proc"] if own_proc else []),
               BUILD / "bin" / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


def test_tracing_from_inside_a_container_is_refused_with_the_reason(start_agent, disk, tmp_path):
    unstarted = start_agent(disk=disk, start=False)
    flags = [flag for flag in unstarted.flags if "process_tree" not in flag] + ["--scope.process_tree=1"]
    checks = json.loads(in_container("jankbox", "doctor", "--json", *flags).stdout)["checks"]
    problems = [check["text"] for check in checks if check["result"] == "problem"]
    assert problems and all("inside a PID namespace" in text for text in problems)
    assert "--pid=host" in only_error_line(in_container("jankboxd", *flags))
    assert "--pid=host" in only_error_line(in_container("jankbox", "record", "-o", tmp_path / "out", *flags))

    flags.append("--kernel.enabled=false")
    assert in_container("jankbox", "doctor", *flags).returncode == 0
    assert "--mount-proc" in only_error_line(in_container("jankboxd", *flags, own_proc=False))
