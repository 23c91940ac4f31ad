"""A log replays on another architecture, and on a build with a sanitizer."""

import pytest

from replay_rig import FILTER_PROBE, ReplayRig, arm64_shim_flags, build, seen

CROSS = "aarch64-linux-gnu-gcc"


@pytest.fixture
def rig(tmp_path):
    return ReplayRig(tmp_path)


@pytest.fixture(scope="module")
def arm64_shim():
    return arm64_shim_flags()


@pytest.mark.parametrize("source, argument", [
    ("families.c", "files"), ("families.c", "streams"), ("families.c", "folders"), ("families.c", "sockets"),
    ("families.c", "machine"), ("families.c", "signals"), ("threads.c", "condition")])
def test_an_arm64_log_replays_on_this_machines_build(rig, arm64_shim, source, argument):
    recorded = rig.record(build(source, compiler=CROSS), argument, flags=arm64_shim)
    assert recorded.returncode == 0 and rig.info()["machine"] == "aarch64", recorded
    assert seen(rig.replay("--exe", build(source))) == seen(recorded)
    assert seen(rig.replay(*arm64_shim)) == seen(recorded), "under qemu-user"


@pytest.mark.parametrize("source, argument, sanitizers", [
    ("families.c", "files", "address,undefined"), ("families.c", "sockets", "address,undefined"),
    ("families.c", "signals", "address,undefined"), ("threads.c", "rwlock", "address,undefined"),
    ("threads.c", "condition", "thread"), ("threads.c", "rwlock", "thread"),
    ("threads.c", "semaphore", "thread"), ("threads.c", "pipe", "thread")])
def test_a_sanitizer_finds_nothing_in_a_sound_program(rig, source, argument, sanitizers):
    recorded = rig.record(build(source), argument, flags=["--serial"])
    assert seen(rig.replay("--exe", build(source, f"-fsanitize={sanitizers}"))) == seen(recorded)


def test_asan_finds_an_overflow_in_an_arm64_log(rig, arm64_shim):
    rig.record(build("misdeeds.c", compiler=CROSS), "overflow", input=b"twelve bytes\n", flags=arm64_shim)
    replayed = rig.replay("--exe", build("misdeeds.c", "-fsanitize=address"))
    assert replayed.returncode != 0 and b"heap-buffer-overflow" in replayed.stderr


def test_asan_finds_a_write_from_past_the_end_of_a_buffer(rig):
    rig.record(build("misdeeds.c"), "overread", input=b"a line\n")
    replayed = rig.replay("--exe", build("misdeeds.c", "-fsanitize=address"))
    assert replayed.returncode == 1 and b"heap-buffer-overflow in main" in replayed.stderr, replayed.stderr


def test_tsan_finds_a_race_in_a_serial_log(rig):
    rig.record(build("threads.c"), "nothing", flags=["--serial"])
    replayed = rig.replay("--exe", build("threads.c", "-fsanitize=thread"))
    assert replayed.returncode != 0 and b"race" in replayed.stderr and b"threads.c" in replayed.stderr


@pytest.mark.parametrize("way", ["plain", "asan", "memcheck", "gdb", "qemu"])
def test_every_kind_of_replay_runs_under_the_system_call_filter(rig, way):
    recorded = rig.record(build("misdeeds.c"), "print", input=b"a line\n")
    probing = build("misdeeds.c", FILTER_PROBE, *(["-fsanitize=address"] if way == "asan" else []),
                    compiler=CROSS if way == "qemu" else "gcc")
    if way == "gdb":
        assert b"exited normally" in rig.replay("--exe", probing, "--gdb", input=b"run\nquit\n").stdout
        return
    flags = ["--check=memcheck"] if way == "memcheck" else []
    if way == "qemu":
        flags = arm64_shim_flags()
    assert seen(rig.replay("--exe", probing, *flags)) == seen(recorded)
