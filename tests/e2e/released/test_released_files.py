"""The released version's bundles, replay log and patches are read whole."""

import json

import pytest

from agent_rig import Bundle
from device_rig import Device
from released_rig import (RELEASED, assert_keeps, build_journal, decompress, events_of, extract, facts,
                          listing_with_digests)
from replay_rig import ReplayRig
from server_rig import run
from ship_rig import Shipment

BUNDLES = ["agent", "recorded_session"]
STREAMS = {"app", "cpu_clock", "dirty", "ds", "ds_error", "ds_pending", "fault", "filesystem_snapshot", "fs",
           "kernel_loss", "process", "reclaim", "replay", "sched", "signal", "summary", "task",
           "thread_sample"}
TYPES = {"string": str, "datetime": str, "int": int, "float": float}


def unpack(name, folder):
    return Bundle(decompress(RELEASED / f"bundles/{name}.tar.xz", folder / f"{name}.tar"))


def output(*arguments):
    result = run("jankbox", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    return build_journal(tmp_path_factory.mktemp("journal"))


def test_the_bundles_have_rows_in_every_stream(tmp_path):
    bundles = [unpack(name, tmp_path) for name in BUNDLES]
    filled = {stream for bundle in bundles for stream in bundle.manifest["streams"] if bundle.rows(stream)}
    assert filled == STREAMS


@pytest.mark.parametrize("name", BUNDLES)
def test_every_cell_and_trigger_of_a_bundle_is_read(name, tmp_path):
    bundle = unpack(name, tmp_path)

    def select(table):
        return json.loads(output("query", "--json", f"SELECT * FROM {table}", bundle.path))

    for stream, description in bundle.manifest["streams"].items():
        types = {column["name"]: TYPES[column["type"]] for column in description["columns"]}
        saved = [{column: types[column](cell) if cell else None for column, cell in row.items()}
                 for row in bundle.rows(stream)]
        assert_keeps(select(stream), saved)
    assert_keeps(select("triggers"), bundle.triggers)
    verdict = json.loads(output("show", "--json", bundle.path))
    assert [glitch["kind"] for glitch in verdict["glitches"]] == bundle.kinds


def test_the_replay_log_in_a_bundle_is_read(tmp_path):
    bundle = unpack("agent", tmp_path)
    (tmp_path / "log").write_bytes(bundle.files["replay_log/log.zst"])
    inside, alone = (output("replay", "info", "--events", path) for path in (bundle.path, tmp_path / "log"))
    assert inside == alone and 'open("/no/such/file"' in inside


def test_the_bundles_are_stored_and_analyzed(live_server, tmp_path):
    bundles = [unpack(name, tmp_path) for name in BUNDLES]
    device = Device(tmp_path / "device", f"--config={live_server.device_conf}")
    assert device.jankbox("push", "--raw", *(bundle.path for bundle in bundles)).returncode == 0
    assert {name: path.read_bytes() for name, path in live_server.export().items()} == {
        bundle.id: bundle.path.read_bytes() for bundle in bundles}
    local = json.loads(output("analyze", "--json", *(bundle.path for bundle in bundles)))["groups"]
    served = live_server.ask("groups", "--wait")["groups"]
    assert {group["group_key"] for group in served} == {group["group_key"] for group in local} != set()


def test_the_replay_log_lists_every_event_and_replays(journal, tmp_path):
    rig, saved = ReplayRig(tmp_path), facts("replay")
    decompress(RELEASED / "replay.log.xz", rig.log)
    assert_keeps([rig.info(), events_of(rig)], [saved["info"], saved["events"]])
    replayed = rig.replay("--exe", journal)
    assert (replayed.returncode, replayed.stdout.decode(), replayed.stderr) == (
        saved["status"], saved["output"], b"")


def test_a_patch_of_a_log_and_then_one_of_files_give_the_folder_that_was_packed(journal, tmp_path):
    shipment = Shipment(tmp_path)
    extract("patch_base", shipment.replica)
    for method, flags in ("log", ["--exe", journal]), ("files", []):
        saved = facts("patches")[method]
        shipment.patch = RELEASED / f"{method}.patch"
        assert_keeps(shipment.apply(*flags), {**saved["report"], "already_applied": False})
        assert listing_with_digests(shipment.replica) == saved["listing"]
