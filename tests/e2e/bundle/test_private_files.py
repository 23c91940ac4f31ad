"""No command lets another user read a file that can hold raw user data, whatever the umask."""

import os
import subprocess

import pytest

from bundle_builder import KEY, stalled_frame
from device_rig import Device
from record_rig import Recorder
from server_rig import BUILD, TIMEOUT

SUDO_USER = {"SUDO_UID": "40001", "SUDO_GID": "40002"}


@pytest.fixture(autouse=True)
def permissive_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


def record_session(folder, *flags, **options):
    with Recorder(folder, "--snapshot-only", *flags, **options) as recorder:
        return folder / recorder.await_log("recording into").stop()["path"]


def test_a_raw_session_under_tmpdir(tmp_path):
    session = record_session(tmp_path, output=False, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert list(session.glob("process/*.csv.zst"))
    assert [path for path in (session, *session.rglob("*")) if not is_private(path)] == []


def test_a_raw_session_in_a_folder_that_others_can_read(tmp_path):
    (tmp_path / "session/process").mkdir(parents=True)
    files = [path for path in record_session(tmp_path).rglob("*") if path.is_file()]
    assert files and all(map(is_private, files))


def test_a_session_with_pseudonyms_follows_the_umask(tmp_path):
    session = record_session(tmp_path, "-a")
    assert not any(map(is_private, (session, *session.rglob("*"))))


def test_under_sudo_its_user_gets_the_session_and_exported_bundles(root, tmp_path, monkeypatch):
    for name, value in SUDO_USER.items():
        monkeypatch.setenv(name, value)
    session = record_session(tmp_path)
    device = Device(tmp_path / "device", "--privacy.consent=given")
    device.stage()
    assert device.staged()
    made = [session, *session.rglob("*"), *(device.folder / "export").iterdir()]
    assert {(path.stat().st_uid, path.stat().st_gid, is_private(path)) for path in made} == {
        (40001, 40002, True)}


def test_bundles_from_the_spool_and_from_the_server(live_server, tmp_path):
    device = Device(tmp_path / "device", f"--config={live_server.device_conf}", "--privacy.consent=given")
    device.stage()
    assert device.staged() and device.sync()["outcome"] == "done"
    token = tmp_path / "token"
    token.write_text(live_server.ask("tokens", "create", "admin")["token"])
    fetched = device.jankbox("bundles", "fetch", "--token-file", token, "-o", tmp_path / "fetched")
    assert fetched.returncode == 0, fetched.stderr
    paths = [*(device.folder / "export").iterdir(), *live_server.export().values(),
             *(tmp_path / "fetched").iterdir()]
    assert list(map(is_private, paths)) == [True] * 3


@pytest.mark.parametrize("place", ["new", "existing", "link"])
@pytest.mark.parametrize("command", [
    "replay record -o OUT -- cat names",
    "ship pack -o OUT --dir folder -- touch folder/new",
    "import --privacy.anonymize=false trace -o OUT",
    "export --format html raw -o OUT",
    "export --format perfetto --names names --privacy.key_file=key pseudonymized -o OUT",
    "unmask --privacy.key_file=key names -o OUT",
], ids=lambda command: " ".join(command.split()[:3]))
def test_a_commands_output(tmp_path, command, place):
    (tmp_path / "folder").mkdir()
    (tmp_path / "key").write_text(KEY)
    (tmp_path / "names").write_text("diary\n")
    (tmp_path / "trace").write_text("diary-1 [000] 1.0: tracing_mark_write: C|1|depth|1\n")
    bundle = stalled_frame()
    bundle.write(tmp_path / "pseudonymized")
    bundle.own["privacy"] = {"anonymized": False}
    bundle.write(tmp_path / "raw")
    if place != "new":
        (tmp_path / ("OUT" if place == "existing" else "target")).touch()
    if place == "link":
        (tmp_path / "OUT").symlink_to("target")
    subprocess.run([BUILD / "bin/jankbox", "--config=/dev/null", "--agent.state_dir=state",
                    "--agent.socket=none", *command.split()], cwd=tmp_path, check=True, timeout=TIMEOUT)
    assert (tmp_path / "OUT").stat().st_size > 0 and is_private(tmp_path / "OUT")
