"""Backup beside a running server, and restore after the loss of its whole folder."""

import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from device_rig import Device
from server_rig import only_error_line, run


@pytest.fixture
def device(live_server, tmp_path):
    return Device(tmp_path / "device", f"--config={shutil.copy(live_server.device_conf, tmp_path)}")


def deliver(device):
    bundle_id = device.stage()
    assert device.sync()["outcome"] == "done"
    return bundle_id


def contents(server):
    return {name: path.read_bytes() for name, path in server.export().items()}


def lose_and_restore(server, backup):
    server.stop()
    shutil.rmtree(server.data)
    server.ask("restore", backup)
    server.start()


def test_devices_go_on_uploading_to_a_restored_server(live_server, device, tmp_path):
    deliver(device)
    deliver(device)
    name = live_server.ask("devices", "list")["devices"][0]["id"]
    live_server.ask("devices", "label", name, "lab")
    viewer = live_server.ask("tokens", "create", "viewer")["token"]
    before = contents(live_server)
    assert live_server.ask("backup", tmp_path / "backup")["bundles"] == 2
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=tmp_path / "backup", check=True)
    newcomer = Device(tmp_path / "newcomer", f"--config={tmp_path}/device.conf")
    deliver(newcomer)

    lose_and_restore(live_server, tmp_path / "backup")
    assert contents(live_server) == before
    assert stat.S_IMODE((live_server.data / "ca.key").stat().st_mode) == 0o600
    after = deliver(device)
    known, = live_server.api("GET", "devices", viewer)[1]["devices"]
    assert (known["id"], known["labels"]) == (name, ["lab"])
    assert {deliver(newcomer), after, *before} == set(live_server.export())


def test_a_bundle_that_retention_removes_during_a_backup_is_not_in_it(live_server, device, tmp_path):
    ids = [deliver(device) for _ in range(2)]
    live_server.stop()
    # As a pipe, the first bundle holds the backup up after it has copied the catalog.
    stored = {path: path.read_bytes() for path in live_server.data.glob("store/bundles/*/*")}
    first = min(stored)
    first.unlink()
    os.mkfifo(first)
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(live_server.ask, "backup", tmp_path / "backup")
        with open(first, "wb") as pipe:
            live_server.ask("retention", "set", "--max-size", "1B", "--force")
            assert live_server.ask("retention", "apply")["removed"]["max_size"]["count"] == len(ids)
            pipe.write(stored[first])
        assert backup.result()["bundles"] == 0
    assert list(tmp_path.glob("backup/store/bundles/*/*")) == []
    lose_and_restore(live_server, tmp_path / "backup")
    assert live_server.export() == {}


def test_damage_is_named_and_nothing_is_overwritten(live_server, device, tmp_path):
    bad, good = deliver(device), deliver(device)
    backup = tmp_path / "backup"
    live_server.ask("backup", backup)
    assert "not empty" in only_error_line(live_server.command("backup", backup))
    assert "already holds" in only_error_line(live_server.command("restore", backup))
    assert "is a backup" in only_error_line(run("jankbox-server", "retention", "apply", "--data", backup))

    def refusal():
        line = only_error_line(run("jankbox-server", "restore", backup, "--data", tmp_path / "new"))
        assert not (tmp_path / "new").exists()
        return line

    next(backup.glob(f"store/bundles/*/{bad}*")).write_text("x")
    assert bad in refusal()
    sums = backup / "SHA256SUMS"
    sums.write_text(sums.read_text().splitlines(keepends=True)[0])
    assert "cut short" in refusal()
    sums.write_text(f"{'0' * 64}  store/../../elsewhere\n")
    assert "damaged line" in refusal()
    sums.unlink()
    assert "not a finished backup" in refusal()

    next(live_server.data.glob(f"store/bundles/*/{bad}*")).write_text("x")
    partial = live_server.command("backup", tmp_path / "partial")
    assert partial.returncode == 1 and bad in partial.stderr
    lose_and_restore(live_server, tmp_path / "partial")
    assert [path.name[:32] for path in live_server.data.glob("store/bundles/*/*")] == [good]
