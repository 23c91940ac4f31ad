"""Bundles made to do harm, which the CLI and the server must refuse within a cap on memory and CPU time."""

import io
import json
import resource
import subprocess
import tarfile

import pytest
import zstandard

from fleet_load import TusDevice, peak_resident_bytes
from bundle_builder import at, stalled_frame
from server_rig import BUILD, TIMEOUT, Server, only_error_line

MIB = 1 << 20
MEMORY_CAP = 512 * MIB
CPU_SECONDS_CAP = 30
APP_FILE = "app/app_20250102_030405_000_0001.csv.zst"
ERRORS_FILE = "ds_error/ds_error_20250102_030405_000_0001.csv.zst"


class Forgery:
    """The parts of a sound bundle, to be changed."""

    def __init__(self, folder):
        with tarfile.open(stalled_frame().write(folder / "sound.tar")) as tar:
            self.files = {member.name: tar.extractfile(member).read() for member in tar}
        self.manifest = json.loads(self.files.pop("manifest.json"))
        self.extras = []

    def add(self, name, kind=tarfile.REGTYPE, link=""):
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, link
        self.extras.append(member)

    def repeat(self, name, text, gibibytes, rows=None):
        """Appends so much of `text` to a stream, and has the manifest own up to `rows`."""
        frame = zstandard.compress(text * (16 * MIB // len(text)))
        self.files[name] += frame * (64 * gibibytes)
        if rows:
            self.manifest["rows_written"][name.split("/")[0]] = rows

    def content(self):
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as tar:
            for name, content in {"manifest.json": json.dumps(self.manifest).encode(), **self.files}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
            for member in self.extras:
                tar.addfile(member)
        return out.getvalue()


def app_row(name):
    return f"instant,player,2.1,1,30,30,{name},,,,,{at(2000)}\n".encode()


def wide_window(forgery):
    settings = zstandard.ZstdCompressionParameters(window_log=30, write_content_size=False)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    forgery.files[APP_FILE] += stream.compress(app_row("x")) + stream.flush()


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


FORGERIES = {
    "a bomb of one row": ("is over 1 MiB long", lambda f: f.repeat(APP_FILE, b"0", 100)),
    "a bomb of long rows": (
        "no recording does", lambda f: f.repeat(APP_FILE, app_row("n" * 60000), 30, 10**9)),
    "a bomb of short rows": ("no recording does", lambda f: f.repeat(ERRORS_FILE, b",,5\n", 30, 10**12)),
    "a bomb of app events": ("no recording does", lambda f: f.repeat(APP_FILE, app_row("n"), 30, 10**12)),
    "a window of 1 GiB": ("too much memory", wide_window),
    "a path upwards": ("not a safe", lambda f: f.add("../escaped")),
    "an absolute path": ("not a safe", lambda f: f.add("/escaped")),
    "a symbolic link": ("not a regular file", lambda f: f.add("link", tarfile.SYMTYPE, "../escaped")),
    "a hard link": ("not a regular file", lambda f: f.add("link", tarfile.LNKTYPE, "manifest.json")),
    "too many files": ("more than 4096 files", lambda f: [f.add(f"file{n}") for n in range(4100)]),
    "a manifest that hides rows": ("and there are more", lambda f: f.repeat(APP_FILE, app_row("n"), 30)),
    "a manifest that invents rows": (
        "and there are 9", lambda f: f.manifest["rows_written"].update(app=2**63)),
    "a manifest that invents files": ("counts 9 files", lambda f: f.manifest["files_written"].update(app=9)),
    "a manifest with other columns": (
        "not what the manifest says", lambda f: f.manifest["streams"]["app"]["columns"][0].update(name="x")),
    "a deep manifest": ("more than 16 levels", lambda f: f.manifest.update(extra=nested(500))),
    "a huge manifest": ("is over 2 MiB", lambda f: f.manifest.update(extra=[[]] * 600_000)),
}


@pytest.fixture(scope="module", params=FORGERIES)
def forged(request, tmp_path_factory):
    """Its path, its id, and the words with which it must be refused."""
    folder = tmp_path_factory.mktemp("forged")
    forgery = Forgery(folder)
    words, change = FORGERIES[request.param]
    change(forgery)
    (folder / "forged.tar").write_bytes(forgery.content())
    return folder / "forged.tar", forgery.manifest["jankbox"]["id"], words


@pytest.fixture(scope="module")
def capped_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        # Not its address space, most of which is threads' stacks and heaps that it never touches.
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
        yield server


def test_the_cli_refuses(forged):
    path, _, words = forged
    command = ["prlimit", f"--as={MEMORY_CAP}", f"--cpu={CPU_SECONDS_CAP}", BUILD / "bin/jankbox", "show",
               path]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=5 * TIMEOUT, cwd=path.parent)
    assert words in only_error_line(shown)
    assert sorted(file.name for file in path.parent.iterdir()) == ["forged.tar", "sound.tar"]
    assert not (path.parent / "../escaped").exists()


def test_the_server_refuses_and_keeps_nothing(forged, capped_server):
    path, bundle_id, words = forged
    link = capped_server.connect()
    device = TusDevice(capped_server, link)
    refusal = device.send(link, bundle_id, path.read_bytes())
    assert refusal.status == 422 and words in json.loads(refusal.body)["error"]
    assert not device.has_stored(link, bundle_id, path.read_bytes())
    assert not [file for file in (capped_server.data / "store").rglob("*") if not file.is_dir()]
    assert peak_resident_bytes(capped_server.process.pid) < 128 * MIB


def test_the_forgery_is_sound_until_it_is_changed(tmp_path, live_server):
    forgery, link = Forgery(tmp_path), live_server.connect()
    sent = TusDevice(live_server, link).send(link, forgery.manifest["jankbox"]["id"], forgery.content())
    assert sent.status == 204
