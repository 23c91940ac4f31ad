"""What apply refuses, and what a kill or a second apply does to it. tests/replay/ship forges patches."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from replay_rig import ENVIRONMENT, build
from server_rig import TIMEOUT
from ship_rig import WORK_FOLDER, Shipment, listing, noise, with_mounts


@pytest.fixture
def packed(tmp_path):
    """A log that reads and lengthens "inner/data", by the executable "tool"."""
    shipment = Shipment(tmp_path)
    shipment.write("inner/data", noise(65536))
    shutil.copy(build("file_calls.c"), tmp_path / "tool")
    assert shipment.pack("env", "-C", "inner", tmp_path / "tool", "append")["method"] == "log"
    return shipment


def test_a_changed_base_is_refused(packed):
    data = packed.replica / "inner/data"
    data.write_bytes(noise(65536)[:-1] + b"\0")
    assert "inner/data" in packed.refusal() and "has other content" in packed.refusal()
    data.unlink()
    assert "is missing" in packed.refusal()


def test_a_base_file_that_is_only_read_is_checked_too(tmp_path):
    shipment = Shipment(tmp_path)
    shipment.write("data", noise(65536))
    assert shipment.pack(build("file_calls.c"), "map")["method"] == "log"
    (shipment.replica / "data").write_bytes(noise(65536, 2))
    assert "has other content" in shipment.refusal()


def test_files_of_the_replicas_own_are_never_lost(tmp_path):
    shipment = Shipment(tmp_path)
    shipment.write("folder/file", b"text")
    shipment.pack("sh", "-c", "rm -r folder; date > new")
    (shipment.replica / "new").write_text("own")
    assert "exists already" in shipment.refusal()
    (shipment.replica / "new").rename(shipment.replica / "folder/own")
    assert "is extra" in shipment.refusal()


def test_a_different_executable_is_refused(packed):
    tool = packed.top / "tool"
    with tool.open("ab") as same_build_id:
        same_build_id.write(b"\0")
    assert "is a different executable" in packed.refusal()
    tool.unlink()
    assert "cannot find the executable" in packed.refusal()


def test_another_build_is_judged_by_its_results(packed):
    assert "wrong SHA-256" in packed.refusal("--exe", build("file_calls.c", "-DTWIST=1"))
    assert "diverged" in packed.refusal("--exe", "/usr/bin/true")
    packed.apply("--exe", build("file_calls.c", "-O1"))
    assert listing(packed.replica) == listing(packed.original)


def test_a_damaged_patch_is_refused(packed):
    whole = packed.patch.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:]
    for damaged, complaint in ((flipped, "damaged"), (whole[:middle], "cut short"), (b"", "empty"),
                               (whole + b"\n", "damaged"), (b"Welcome!\n" + whole, "not a patch")):
        packed.patch.write_bytes(damaged)
        assert complaint in packed.refusal()


def test_a_path_that_leads_outside_the_replica_is_refused(packed):
    outside = (packed.replica / "inner").rename(packed.top / "outside")
    (packed.replica / "inner").symlink_to(outside)
    before = listing(outside)
    assert "outside the replica" in packed.refusal()
    assert listing(outside) == before


def test_what_a_command_wrote_outside_the_folder_is_not_written_again(tmp_path):
    shipment = Shipment(tmp_path)
    shipment.write("text", noise(100_000).hex("\n", 30).encode())
    assert shipment.pack("sed", "-i", f"s/a/A/w {tmp_path}/outside", "text")["method"] == "log"
    (tmp_path / "outside").unlink()
    shipment.apply()
    assert listing(shipment.replica) == listing(shipment.original) and not (tmp_path / "outside").exists()


def test_a_patch_that_writes_too_much_is_refused(packed):
    assert "raise --max-size" in packed.refusal("--max-size", "100KiB")


def test_what_would_fail_halfway_is_refused_beforehand(packed, root):
    bound = with_mounts("mount --bind replica/inner replica/inner")
    assert "another file system" in packed.refusal(under=bound)
    small_disk = with_mounts("mount -t tmpfs -o size=128k none replica; cp -a base/inner replica")
    shutil.copytree(packed.replica, packed.top / "base")
    assert "the patch needs 256 KiB" in packed.refusal(under=small_disk)


def test_two_applies_take_turns(packed):
    lock = os.open(packed.replica, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    both = [subprocess.Popen(packed.apply_words(), env=ENVIRONMENT, stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE) for _ in range(2)]
    first_lines = [process.stderr.readline() for process in both]
    os.close(lock)
    reports = [json.loads(process.communicate(timeout=TIMEOUT)[0]) for process in both]
    assert all(b"waiting for another" in line for line in first_lines)
    assert sorted(report["already_applied"] for report in reports) == [False, True]
    assert listing(packed.replica) == listing(packed.original)


# The system calls by which apply changes the replica. A kill lands before the call takes effect.
CHANGES = "/^(mkdirat|symlinkat|renameat2?|unlinkat|fchmod|ftruncate|fsync)$"
EVERY_STEP = """
open F, '>>', 'data'; print F map { pack 'N', rand 2**32 } 1..20000; close F;
unlink 'folder/file', 'file'; rmdir 'folder'; symlink 'other', 'folder';
mkdir 'file', 0750; rename 'moves', 'file/in'
"""


class Killer:
    def __init__(self, folder):
        self.shipment = shipment = Shipment(folder)
        for name in ("data", "folder/file", "other/file", "file", "moves"):
            shipment.write(name, name.encode())
        assert shipment.pack("perl", "-e", EVERY_STEP)["method"] == "log"
        self.old, self.new = listing(shipment.replica), listing(shipment.original)
        self.base = shipment.replica.rename(folder / "base")

    def reset(self):
        shutil.rmtree(self.shipment.replica, ignore_errors=True)
        subprocess.run(["cp", "-a", self.base, self.shipment.replica], check=True)

    def traced(self, *flags):
        trace = self.shipment.top / "trace"
        result = self.shipment.run(["strace", "-o", trace, "-e", f"trace={CHANGES}", *flags,
                                    *self.shipment.apply_words()])
        return result, Counter(re.findall(r"^(\w+)\(", trace.read_text(), re.MULTILINE))

    def kill_at(self, call, number):
        result, _ = self.traced("-e", f"inject={call}:signal=KILL:when={number}")
        assert result.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), (call, number, result)

    def state(self):
        return {path: found for path, found in listing(self.shipment.replica).items()
                if not path.startswith(WORK_FOLDER)}


def test_a_kill_at_any_step_leaves_the_old_state_or_after_the_next_start_the_new(tmp_path):
    killer = Killer(tmp_path)
    shipment = killer.shipment
    killer.reset()
    _, calls = killer.traced()
    outcomes = Counter()
    for call, number in ((call, number) for call, count in calls.items() for number in range(1, count + 1)):
        killer.reset()
        killer.kill_at(call, number)
        left = killer.state()
        # The next start need not have the patch.
        assert b"empty" in shipment.run(shipment.words("apply", "-", "--dir", shipment.replica)).stderr
        recovered = listing(shipment.replica)
        assert recovered == killer.new or recovered == left == killer.old, (call, number)
        mixed = left not in (killer.old, killer.new)
        outcomes["mixed" if mixed else "old" if recovered == killer.old else "new"] += 1
    assert min(outcomes[outcome] for outcome in ("old", "mixed", "new")) >= 3, outcomes


def test_the_same_apply_again_succeeds_after_a_kill_and_after_a_kill_in_recovery(tmp_path):
    killer = Killer(tmp_path)
    for kills in (["symlinkat"], ["unlinkat", "fchmod"]):
        killer.reset()
        for call in kills:
            killer.kill_at(call, 2 if call == "unlinkat" else 1)
        assert (killer.shipment.replica / WORK_FOLDER).exists()
        killer.shipment.apply()
        assert listing(killer.shipment.replica) == killer.new


def test_a_write_that_fails_leaves_the_old_state(tmp_path):
    killer = Killer(tmp_path)
    killer.reset()
    result, _ = killer.traced("-e", "inject=fsync:error=ENOSPC:when=2")
    assert result.returncode == 1 and b"No space left" in result.stderr
    assert listing(killer.shipment.replica) == killer.old
