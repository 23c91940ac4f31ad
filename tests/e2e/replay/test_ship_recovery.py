"""The changes of a pack that was ended, or whose patch no replica took, can still be packed."""

import shutil
import signal

import pytest

from replay_rig import ENVIRONMENT, build
from ship_rig import Shipment, listing, noise, with_mounts


@pytest.fixture
def shipment(tmp_path):
    made = Shipment(tmp_path)
    made.write("data", noise(65536))
    made.write("doomed", b"text")
    made.replicate()
    return made


def end_a_pack(shipment, under=(), **options):
    """The command changes the folder, and then kills the pack that started it."""
    words = shipment.words("pack", "-o", shipment.patch, "--dir", ".", "--", "sh", "-c",
                           "date >> data; rm doomed; mkdir new; kill -KILL $PPID")
    result = shipment.run([*under, *words], cwd=shipment.original, **options)
    assert result.returncode == -signal.SIGKILL and not shipment.patch.exists()


def test_a_killed_pack_is_packed_again_with_no_command(shipment):
    end_a_pack(shipment)
    report = shipment.ship(method="files")
    assert (report["created"], report["changed"], report["removed"]) == (1, 1, 1)
    assert (report["ending"], report["stderr"]) == (None, "")


@pytest.mark.parametrize("call", ["fsync", "/^rename"])
def test_a_kill_at_any_write_of_pack_loses_no_change(shipment, call):
    for number in range(1, 20):
        killing = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={number}"]
        words = shipment.words("pack", "-o", shipment.patch, "--dir", ".", "--", "sh", "-c", "date >> data")
        shipment.patch.unlink(missing_ok=True)
        result = shipment.run([*killing, *words], cwd=shipment.original)
        if result.returncode == 0:
            break
        if listing(shipment.original) != listing(shipment.replica):
            shipment.ship(method="files")
    assert result.returncode == 0 and number > 3
    shipment.apply()
    assert listing(shipment.replica) == listing(shipment.original)


def test_the_next_pack_holds_what_a_killed_one_had_changed_and_the_one_after_does_not(shipment):
    end_a_pack(shipment)
    assert "did not finish" in shipment.ship(build("file_calls.c"), "append", method="files")["stderr"]
    assert shipment.ship(build("file_calls.c"), "append", method="log")["stderr"] == ""


def test_a_command_that_cannot_start_neither_drops_a_base_nor_leaves_one(shipment):
    def mistype():
        words = shipment.words("pack", "-o", shipment.patch, "--dir", ".", "--", "no-such-command")
        assert shipment.run(words, cwd=shipment.original).returncode == 1

    mistype()
    for folder in shipment.original, shipment.replica:
        shipment.shell("touch -d 2020-01-01 by-hand", folder)
    end_a_pack(shipment)
    mistype()
    shipment.ship(method="files")


def test_afresh_is_for_replicas_that_were_copied_since(shipment):
    end_a_pack(shipment)
    shutil.rmtree(shipment.replica)
    shipment.ship(build("file_calls.c"), "append", method="log", flags=["--afresh"])


def test_another_folder_at_the_same_path_starts_anew(shipment):
    end_a_pack(shipment)
    shipment.original.rename(shipment.top / "old")
    shutil.rmtree(shipment.replica)
    shipment.write("other", b"text")
    assert shipment.ship("touch", "new", method="files")["removed"] == 0


def test_a_refused_log_is_packed_again_as_files(shipment):
    tool = shutil.copy(build("file_calls.c"), shipment.top / "tool")
    assert shipment.pack(tool, "append")["method"] == "log"
    tool.unlink()
    assert "pack again with no command" in shipment.refusal()
    shipment.ship(method="files")


def test_the_base_is_private_and_in_tmpdir_if_there_is_no_state_folder(shipment):
    shipment.state = "/dev/null/state"
    environment = ENVIRONMENT | {"TMPDIR": str(shipment.top)}
    end_a_pack(shipment, env=environment)
    (folder,) = shipment.top.glob("jankbox-*")
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}
    shipment.ship(method="files", env=environment)


def test_with_no_tmpdir_either_the_base_is_where_a_reboot_keeps_it(shipment, root):
    shipment.state = "/dev/null/state"
    (shipment.top / "lasting").mkdir()
    end_a_pack(shipment, under=with_mounts(f"mount --bind {shipment.top}/lasting /var/tmp"))
    assert len(list(shipment.top.glob("lasting/jankbox-0/*/*.unfinished"))) == 1


def test_with_nothing_to_pack_again_it_asks_for_a_command(shipment):
    result = shipment.run(shipment.words("pack", "-o", shipment.patch, "--dir", shipment.original))
    assert result.returncode == 2 and b"no earlier pack" in result.stderr and not shipment.patch.exists()
