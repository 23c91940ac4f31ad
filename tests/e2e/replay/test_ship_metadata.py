"""Owners, ACLs and extended attributes: a replica never gives more access than its original."""

import json
import os
import stat
import subprocess

import pytest

from released_rig import RELEASED, build_journal, extract
from replay_rig import build
from ship_rig import Shipment, listing, noise, with_mounts

READER, MEMBER, GROUP = 40001, 40002, 40003


@pytest.fixture
def shipment(tmp_path, root):
    """The file was 0600 before READER was let in, so its mode shows access that its group does not have."""
    made = Shipment(tmp_path)
    made.write("data", noise(65536))
    made.shell(f"chgrp {GROUP} data; chmod 600 data; setfacl -m u:{READER}:rw data;"
               "setfattr -n user.origin -v camera data")
    return made


def metadata(path):
    status = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return stat.filemode(status.st_mode), status.st_uid, status.st_gid, attributes


def all_metadata(folder):
    return {path.relative_to(folder): metadata(path) for path in folder.rglob("*")}


def can_read(folder, name, user, group=GROUP):
    """The kernel's answer. It starts in `folder`, since only root may enter the ones above."""
    command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "head", "-c1", name]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@pytest.mark.parametrize("method, flags", [("log", []), ("files", ["--files"])])
def test_a_private_file_with_an_acl_stays_closed_to_its_group(shipment, method, flags):
    shipment.ship(build("file_calls.c"), "append", method=method, flags=flags)
    assert not can_read(shipment.replica, "data", MEMBER)
    assert can_read(shipment.replica, "data", READER)
    assert all_metadata(shipment.replica) == all_metadata(shipment.original)
    assert shipment.patch.read_bytes().startswith(b"JBPATCH\1") and shipment.apply()["already_applied"]


@pytest.mark.parametrize("script", [
    "mv data moved",
    "cp -a data twin",
    "mkdir inner; mv data inner; touch data",
    "chmod g-w data",
    "setfacl -b data; setfattr -x user.origin data",
    f"setfacl -m g:{GROUP + 1}:r data; setfattr -n user.more -v 0x00ff data",
    f"chown {READER}:{GROUP + 1} data",
    f"umask 77; date > new; setfacl -m u:{READER}:r new",
    f"setfacl -m u:{READER}:rx folder; setfattr -n user.kind -v album folder",
    f"mkdir -m 700 new; setfacl -m u:{READER}:rx,d:u:{READER}:r new; mkdir new/deep; date > new/deep/file",
    "date > shared/inherits; date > shared/plain; setfacl -b shared/plain; setfacl -k shared",
])
def test_what_a_command_does_to_them_is_shipped(shipment, script):
    shipment.shell(f"mkdir -m 700 folder; mkdir -m 2770 shared; chgrp {GROUP} shared;"
                   f"setfacl -m d:u:{READER}:rw shared")
    assert shipment.ship("sh", "-ec", script, method="files")["left_out"] == []
    assert all_metadata(shipment.replica) == all_metadata(shipment.original)
    assert shipment.apply()["left_out"] == []
    assert all_metadata(shipment.replica) == all_metadata(shipment.original)


def test_the_replica_keeps_its_own_and_passes_on_its_folders(shipment):
    shipment.shell("mkdir inner")
    shipment.pack("sh", "-c", "date >> data; date > inner/new")
    shipment.shell(f"setfacl -x u:{READER} -m u:{MEMBER}:r data; setfattr -n trusted.own -v 1 data;"
                   f"setfacl -m d:u:{READER}:r,d:g::-,d:o::- inner", shipment.replica)
    own = metadata(shipment.replica / "data")
    shipment.apply()
    assert metadata(shipment.replica / "data") == own
    assert [can_read(shipment.replica, "inner/new", user, 0) for user in (READER, MEMBER)] == [True, False]


def test_a_removed_acl_leaves_the_group_no_mask_of_the_replicas(shipment):
    shipment.shell(f"setfacl -m u:{READER}:- data")
    shipment.pack("setfacl", "-b", "data")
    shipment.shell(f"setfacl -m u:{READER}:rw data", shipment.replica)
    shipment.apply()
    assert not can_read(shipment.replica, "data", MEMBER)


@pytest.mark.parametrize("closing", ["chmod 700", f"setfacl -m u:{MEMBER}:-"])
def test_a_folder_is_closed_before_anything_arrives_in_it(shipment, closing):
    shipment.shell("mkdir -m 755 inner")
    shipment.pack("sh", "-ec", f"umask 22; {closing} inner; date > inner/first; date > inner/second")
    # The first rename is the journal's.
    killing = ["strace", "-o", "/dev/null", "-e", "inject=/^rename:signal=KILL:when=3"]
    shipment.run([*killing, *shipment.apply_words()])
    assert os.listdir(shipment.replica / "inner") == ["first"]
    assert not can_read(shipment.replica, "inner/first", MEMBER)
    shipment.apply()
    assert all_metadata(shipment.replica) == all_metadata(shipment.original)


def test_a_default_acl_at_the_replicas_top_reaches_no_other_file(shipment):
    shipment.shell("mkdir inner; date > inner/old; chmod 640 inner/old")
    shipment.pack("sh", "-c", "date >> inner/old; umask 27; date > inner/new")
    shipment.shell(f"setfacl -m d:u:{READER}:r .", shipment.replica)
    shipment.apply()
    assert all_metadata(shipment.replica) == all_metadata(shipment.original)


def test_a_patch_of_the_released_format_keeps_them_too(tmp_path, root):
    shipment = Shipment(tmp_path)
    extract("patch_base", shipment.replica)
    shipment.shell(f"find . -type f -exec chmod 600 {{}} + -exec setfacl -m u:{READER}:rw {{}} +",
                   shipment.replica)
    content, before = listing(shipment.replica), all_metadata(shipment.replica)
    shipment.patch = RELEASED / "log.patch"
    shipment.apply("--exe", build_journal(tmp_path))
    after = all_metadata(shipment.replica)
    changed = [path for path in before if path in after and (shipment.replica / path).is_file() and
               listing(shipment.replica)[str(path)] != content[str(path)]]
    assert changed and all(after[path] == before[path] for path in changed)


def test_users_are_matched_by_name_and_an_unknown_one_gets_nothing(shipment):
    def with_users(**ids):
        lines = (f"{name}:x:{number}:1::/:/bin/false\n" for name, number in ids.items())
        (shipment.top / "passwd").write_text("".join(lines))
        return with_mounts(f"mount --bind {shipment.top}/passwd /etc/passwd")

    shipment.replicate()
    words = shipment.words("pack", "-o", shipment.patch, "--dir", ".", "--", "sh", "-c",
                           "umask 77; date > new; setfacl -m u:ann:r,u:bob:r new")
    assert shipment.run([*with_users(ann=501, bob=502), *words], cwd=shipment.original).returncode == 0
    (omission,) = shipment.apply(under=with_users(cat=501, dan=502, ann=503))["left_out"]
    assert omission["path"] == "new" and 'no user "bob"' in omission["reason"]
    assert [user for user in (501, 502, 503) if can_read(shipment.replica, "new", user)] == [503]


def test_a_group_that_cannot_be_given_passes_no_access_to_another(shipment):
    shipment.shell("setfacl -b data; chmod 640 data")
    shipment.pack("sh", "-c", "date >> data")
    report = shipment.apply(under=["setpriv", "--bounding-set=-chown", "--inh-caps=-all"])
    assert not can_read(shipment.replica, "data", MEMBER, group=0)
    assert f"the group {GROUP}" in report["left_out"][0]["reason"]


def test_where_there_are_no_acls_only_the_owner_gets_access(shipment):
    shipment.pack("sh", "-c", f"umask 77; date > new; chgrp {GROUP} new; setfacl -m u:{READER}:rw new")
    failing = ["strace", "-o", "/dev/null", "-e", "inject=fsetxattr:error=EOPNOTSUPP"]
    result = shipment.run([*failing, *shipment.apply_words()])
    assert not can_read(shipment.replica, "new", MEMBER)
    assert b"no ACLs" in result.stderr and len(json.loads(result.stdout)["left_out"]) == 1
    assert shipment.apply()["already_applied"]


def test_a_patch_carries_no_privilege(shipment):
    capability = "0x0100000200040000000000000000000000000000"
    shipment.shell(f"setfattr -n security.capability -v {capability} data")
    packed = shipment.pack("sh", "-c", f"touch data new; setfattr -n security.capability -v {capability} new")
    assert [omission["path"] for omission in packed["left_out"]] == ["new"]
    assert shipment.apply()["left_out"] == [{"path": "data", "reason": "it loses its capabilities"}]
    assert not any("security.capability" in found[3] for found in all_metadata(shipment.replica).values())


def test_a_replica_that_apply_makes_is_private(shipment):
    shipment.pack("sh", "-c", "date > new")
    shipment.replica = shipment.top / "missing"
    shipment.apply()
    assert not can_read(shipment.replica, "new", MEMBER)
