"""Every command and route on each pair of back ends, and what they say of wrong ones."""

import copy
import shutil
from contextlib import closing
from urllib.parse import quote

import pytest

from cluster_rig import Minio, as_flags
from fleet_load import TusDevice
from fleet_rig import NEW, OLD, analyzed_groups, fill
from bundle_builder import stalled_frame
from server_rig import Server, hold_port, only_error_line, run
from viewer_rig import build_viewer

READING_COMMANDS = ["devices list", "devices list --label lab", "settings show", "settings history",
                    "tokens list", "retention show", "groups", "jobs list", "exe list", "findings"]
ROUTES = ["overview", "groups", "bundles", "bundles?state=analyzed", f"bundles?build={NEW}&app=player",
          "reports", "latencies", f"compare?baseline={OLD}&candidate={NEW}", "devices?limit=7", "health",
          "health?state=behind&label=lab", "bundles?device=%FF%00"]


def send_bundle(server):
    builder = stalled_frame()
    content = builder.write(server.folder / "built.tar").read_bytes()
    with closing(server.connect()) as link:
        assert TusDevice(server, link).send(link, builder.own["id"], content).status == 204
    return builder.own["id"], content


def restored(original, backup, folder, *flags):
    server = copy.copy(original)
    server.folder, server.data = folder, folder / "data"
    server.ask("restore", backup, *flags)
    return server


def answers(server, token):
    said = {command: server.ask(*command.split()) for command in READING_COMMANDS}
    with server:
        for route in ROUTES:
            status, said[route] = server.api("GET", route, token)
            assert status == 200, (route, said[route], server.log.read_text())
    said["export"] = {name: path.read_bytes() for name, path in server.export().items()}
    return said


@pytest.mark.parametrize("moved", [["--catalog"], ["--store"], ["--catalog", "--store"]], ids="+".join)
def test_the_same_answers_as_from_a_backup_in_sqlite_and_files(moved, backends, tmp_path):
    flags = as_flags({name: backends[name] for name in moved})
    server = Server(tmp_path, init_flags=flags)
    assert [(server.data / name).exists() for name in ("catalog.db", "store")] == [
        name not in moved for name in backends]
    fill(server, "--bundles", 60, "--devices", 12)
    with server:
        bundle_id, content = send_bundle(server)
        analyzed_groups(server)
    first, second = (device["id"] for device in server.ask("devices", "list")["devices"][:2])
    for change in [("devices", "label", first, "lab"), ("devices", "revoke", second),
                   ("settings", "set", "trigger.jank=80ms"), ("settings", "capture", "--label", "lab"),
                   ("retention", "set", "--max-size", "1GiB"), ("retention", "apply"), ("jobs", "retry"),
                   ("exe", "add", build_viewer(tmp_path / "viewer")), ("certificate", "renew", *flags)]:
        server.ask(*change)
    token = server.ask("tokens", "create", "admin")["token"]
    expected = answers(server, token)
    assert expected["export"][bundle_id] == content and expected["groups"]["groups"]

    server.ask("backup", tmp_path / "backup")
    embedded = restored(server, tmp_path / "backup", tmp_path / "embedded")
    assert (embedded.data / "catalog.db").exists()
    assert answers(embedded, token) == expected


def test_a_restore_into_them_keeps_every_row_and_reuses_no_number(backends, tmp_path):
    with Server(tmp_path) as original:
        send_bundle(original)
        analyzed_groups(original)
    original.ask("settings", "set", "trigger.jank=80ms")
    original.ask("backup", tmp_path / "backup")
    with restored(original, tmp_path / "backup", tmp_path / "moved", *as_flags(backends)) as moved:
        assert not (moved.data / "catalog.db").exists() and not (moved.data / "store").exists()
        assert analyzed_groups(moved) == analyzed_groups(original)
        send_bundle(moved)
        assert len(moved.export()) == 2
    assert moved.ask("settings", "set", "trigger.jank=90ms")["version"] == 2
    moved.ask("backup", tmp_path / "again")
    back = restored(moved, tmp_path / "again", tmp_path / "back")
    assert back.ask("settings", "set", "trigger.jank=70ms")["version"] == 3


@pytest.fixture
def init(tmp_path):
    return lambda *flags: run("jankbox-server", "init", "--data", tmp_path / "new", "--url",
                              "https://127.0.0.1:1", *flags)


def test_a_wrong_url_is_wrong_usage_and_is_not_repeated(init, s3, postgres, tmp_path):
    here, endpoint = f"127.0.0.1:{postgres.port}", f"endpoint={s3.endpoint}"
    for flag, advice in [
            (f"--catalog=postgresql://me:hunter2@{here}/db", "PGPASSWORD"),
            (f"--catalog=postgresql://{here}/db?password=hunter2", "PGPASSWORD"),
            (f"--catalog=postgresql://{here}/db?pasword=hunter2", "libpq can read"),
            (f"--catalog=mysql://me:hunter2@{here}/db", "postgresql://"), ("--catalog=", "postgresql://"),
            (f"--store=s3://id:hunter2@fleet?{endpoint}", "AWS_SECRET_ACCESS_KEY"),
            (f"--store=s3://fleet?{endpoint}&secret=hunter2", "credentials=FILE"),
            (f"--store=s3://fleet?endpoint=http://id:hunter2@127.0.0.1:{s3.port}", "nothing more"),
            (f"--store=s3://fleet/a b?{endpoint}", "letters"), (f"--store=s3://?{endpoint}", "BUCKET"),
            ("--store=/srv/bundles", "s3://BUCKET")]:
        said = only_error_line(init(flag), code=2)
        assert advice in said and "hunter2" not in said, flag
    assert not (tmp_path / "new").exists()


def test_init_names_each_cause_and_can_be_repeated(init, backends, postgres, s3, tmp_path, monkeypatch):
    catalog, store = (url.split("?")[0] for url in backends.values())
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    flags = f"--catalog={catalog}", f"--store={store}"

    def refusal(*flags):
        said = only_error_line(init(*flags))
        assert "hunter2" not in said
        return said

    assert "password authentication failed" in refusal(*flags)
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert "AWS_ACCESS_KEY_ID" in refusal(*flags)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert "SignatureDoesNotMatch" in refusal(*flags)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hunter2")
    assert "answered GET" in refusal(*flags)
    monkeypatch.delenv("AWS_SESSION_TOKEN")
    assert "create the bucket" in refusal("--store=s3://absent")
    assert "absent" in refusal(f"--store={store}?credentials={tmp_path}/absent")
    with hold_port() as closed:
        port = closed.getsockname()[1]
        assert "cannot reach" in refusal(f"--store={store}?endpoint=http://127.0.0.1:{port}")
    latin = postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc")
    assert "UTF8" in refusal(f"--catalog={latin}")
    s3.ask(s3.path(store, "taken/photo.jpg"), "-X", "PUT", "--data-binary", "x")
    assert "is not empty" in refusal(f"--store={store}/taken")

    assert init(flags[0], f"--store={store}/free").returncode == 0
    kept = b"".join(path.read_bytes() for path in (tmp_path / "new").iterdir())
    assert s3.secret.encode() not in kept and postgres.password.encode() not in kept


def test_only_its_own_catalog_and_store_are_used(init, backends, postgres, s3, tmp_path):
    ours = Server(tmp_path / "ours", init_flags=as_flags(backends))
    others = {"--catalog": postgres.new_database(), "--store": s3.new_store()}
    for flag in as_flags(others):
        assert "holds no installation" in only_error_line(ours.command("serve", flag))
    Server(tmp_path / "others", init_flags=as_flags(others))
    embedded = Server(tmp_path / "embedded")
    for flag in as_flags(others):
        assert "another installation" in only_error_line(ours.command("retention", "apply", flag))
        assert "another installation" in only_error_line(init(flag))
        assert "migrate" in only_error_line(embedded.command("serve", flag))


def test_keys_can_change_under_a_server_and_commands_work_without_the_store(s3, tmp_path):
    keys = tmp_path / "my keys & more"
    keys.write_text("[default]\naws_access_key_id = retired\naws_secret_access_key = hunter2\n")
    retired = keys.read_bytes()
    keys.write_bytes(s3.credentials.read_text().replace("\n", " \r\n").encode("utf-8-sig"))
    url = f"{s3.new_store().split('&')[0]}&credentials={quote(str(keys))}"
    with Server(tmp_path, init_flags=[f"--store={url}"]) as server:
        send_bundle(server)
        keys.write_bytes(retired)
        with pytest.raises(AssertionError, match="503"):
            send_bundle(server)
        assert len(server.ask("devices", "list")["devices"]) == 2
        shutil.copy(s3.credentials, keys)
        send_bundle(server)
    assert "check the keys" in server.log.read_text() and "hunter2" not in server.log.read_text()


class MinioWithTls(Minio):
    def __init__(self, data):
        super().__init__()
        self.data = data

    def prepare(self):
        super().prepare()
        self.endpoint = self.endpoint.replace("http", "https")
        (certificates := self.folder / ".minio/certs").mkdir(parents=True)
        shutil.copy(self.data / "server.pem", certificates / "public.crt")
        shutil.copy(self.data / "server.key", certificates / "private.key")

    def command(self):
        return [*super().command(), "--certs-dir", ".minio/certs"]

    def curl(self, path, *options):
        return super().curl(path, "--cacert", self.data / "ca.pem", *options)


def test_the_stores_certificate_is_checked(init, tmp_path):
    issuer = Server(tmp_path / "issuer")
    with MinioWithTls(issuer.data) as s3:
        url = s3.new_store()
        assert "ca=FILE" in only_error_line(init(f"--store={url}"))
        with Server(tmp_path, init_flags=[f"--store={url}&ca={issuer.ca}"]) as server:
            bundle_id, content = send_bundle(server)
            assert server.export()[bundle_id].read_bytes() == content
