"""Long listings and the largest bundle, against the real S3 server."""

import base64
import hashlib
import io
import random
import tarfile
from contextlib import closing

import pytest

from cluster_rig import Cluster, as_flags
from fleet_load import TusDevice, peak_resident_bytes
from bundle_builder import stalled_frame
from server_rig import TIMEOUT, Server, only_error_line, wait_until

MIB = 1 << 20
SIZE_LIMIT = 1024 * MIB
MEMORY_LIMIT = 128 * MIB


def test_chunks_are_swept_past_two_pages_of_a_listing(backends, s3, tmp_path):
    store = backends["--store"]
    server = Server(tmp_path, init_flags=as_flags(backends))
    s3.ask(s3.path(store, "chunks/abandoned.[1-2100]"), "-X", "PUT", "--data-binary", "x")
    assert len(s3.keys(store, "chunks/")) == 2100
    with server:
        while left := len(s3.keys(store, "chunks/")):
            wait_until(lambda: len(s3.keys(store, "chunks/")) < left)
        assert peak_resident_bytes(server.process.pid) < MEMORY_LIMIT


def largest_bundle(folder):
    """Its id, and a function that gives its pieces. A file that readers do not know fills it to the limit."""
    builder = stalled_frame()
    small = builder.write(folder / "small.tar").read_bytes()
    with tarfile.open(fileobj=io.BytesIO(small)) as tar:
        tar.getmembers()
        start = small[:tar.offset]
    filler = tarfile.TarInfo("filler.bin")
    filler.size = SIZE_LIMIT - len(start) - 3 * tarfile.BLOCKSIZE
    noise = random.Random(1).randbytes(MIB)

    def pieces():
        yield start + filler.tobuf(tarfile.USTAR_FORMAT)
        for offset in range(0, filler.size, MIB):
            yield (offset.to_bytes(8, "big") + noise[8:])[:filler.size - offset]
        yield bytes(2 * tarfile.BLOCKSIZE)
    return builder.own["id"], pieces


def hash_of(pieces):
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


@pytest.mark.alone
def test_a_bundle_at_the_size_limit_goes_up_and_down_in_bounded_memory(backends, postgres, s3, tmp_path):
    """Its gigabytes of writes would hold up the syncs of other tests."""
    bundle_id, pieces = largest_bundle(tmp_path)
    sha256 = hash_of(pieces())
    metadata = ",".join(f"{key} {base64.b64encode(text.encode()).decode()}"
                        for key, text in [("id", bundle_id), ("sha256", sha256)])
    with Cluster(tmp_path, backends) as cluster, closing(cluster.front.connect()) as link:
        link.timeout = 10 * TIMEOUT
        device = TusDevice(cluster.front, link)
        too_large, created = (
            device.ask(link, "POST", "/api/v1/uploads", {"Upload-Length": size, "Upload-Metadata": metadata})
            for size in (SIZE_LIMIT + 1, SIZE_LIMIT))
        assert (too_large.status, created.status) == (413, 201)
        sent = device.ask(link, "PATCH", "/api/v1/" + created.headers["Location"],
                          {**device.patch_headers(), "Content-Length": SIZE_LIMIT}, pieces())
        assert sent.status == 204, sent.body

        (owner,), = postgres.rows(backends["--catalog"], "SELECT device FROM bundles")
        token = cluster.front.ask("tokens", "create", "viewer")["token"]
        link.request("GET", f"/api/v1/devices/{owner}/bundles/{bundle_id}/download",
                     headers={"Authorization": f"Bearer {token}"})
        download = link.getresponse()
        assert hash_of(iter(lambda: download.read(MIB), b"")) == sha256
        peaks = [peak_resident_bytes(server.process.pid) for server in cluster.servers]
        print("peak resident MiB:", [peak // MIB for peak in peaks])
        assert max(peaks) < MEMORY_LIMIT
        cluster.front.ask("devices", "delete", owner)
    assert s3.keys(backends["--store"]) == ["installation"]


def test_a_limit_that_one_put_cannot_meet_is_refused(backends, tmp_path):
    server = Server(tmp_path, init_flags=as_flags(backends))
    assert "at most 5" in only_error_line(server.command("serve", "--max-bundle=6GiB"), code=2)
