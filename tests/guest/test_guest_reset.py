"""The disk hangs, until the kernel's watchdog for hung tasks resets the guest.

Two agents keep their state on that disk and go through the one reset. Only one has memory that outlasts it.
"""

import json
import re

import pytest

from agent_rig import Bundle
from guest_rig import GuestAgent, wait_for
from server_rig import run


def start_agents(guest, server, folder):
    guest.write("/etc/device.conf", server.device_conf.read_text())
    guest.run("mkdir /lasting; mount -t ext4 -o dax /dev/pmem0 /lasting")
    guest.run("mount -t pstore pstore /sys/fs/pstore")
    flags = {"memory": ["--reset.memory=/lasting/jankbox", "--reset.pstore="],
             "plain": ["--reset.save_interval=1s"]}
    return {name: GuestAgent(guest, folder, "--config=/etc/device.conf", f"--agent.instance={name}",
                             f"--agent.state_dir=/disk/{name}", *flags[name]).start() for name in flags}


def await_saves(guest, path, slot_pages):
    """Watches both slots' headers. The second save is the first that surely began after this call."""
    headers = f"for page in 1 {1 + slot_pages}; do od -x -N 24 -j $((page * 4096)) {path}; done"
    for _ in range(2):
        before = guest.run(headers)
        wait_for(lambda: guest.run(headers) != before)


@pytest.fixture(scope="module")
def uploads(pytestconfig, guest, server, tmp_path_factory):
    """For each agent, the bundle that the server got after the reset, and its verdict."""
    if pytestconfig.option.tarball:
        pytest.skip("only the x86 guest reserves memory")
    folder = tmp_path_factory.mktemp("reset")
    guest.run("mke2fs -b 4096 /dev/pmem0")
    agents = start_agents(guest, server, folder)
    assert [agent.status()["missing"] for agent in agents.values()] == [[], []]
    agents["plain"].app("sdk-app", "sleep", 0)
    wait_for(lambda: guest.attempt("grep -q 6.1.0 /lasting/jankbox").code == 0)
    await_saves(guest, "/disk/plain/last_run", 16)

    guest.throttle_disk(1)
    guest.spawn("dd if=/dev/zero of=/disk/stuck bs=4k count=64 conv=fsync")
    guest.run("until grep -q '[1-9]' /sys/block/vda/inflight; do sleep 0.2; done")
    guest.run("sleep 4")  # The analysis blames nothing that was stuck for less than three seconds.
    await_saves(guest, "/lasting/jankbox", 256)
    guest.reset("sysctl -qw kernel.hung_task_panic=1 kernel.hung_task_timeout_secs=1")

    found = {}
    for name, agent in start_agents(guest, server, folder).items():
        bundle_id = re.search(r"reset: capturing bundle (\w{32})", agent.log())[1]
        path = wait_for(lambda: server.export().get(bundle_id))
        [verdict] = json.loads(run("jankbox", "show", "--json", path).stdout)["glitches"]
        found[name] = Bundle(path), verdict
        agent.stop()
    return found


def test_with_lasting_memory_the_server_names_the_disk(server, uploads):
    bundle, verdict = uploads["memory"]
    assert (verdict["kind"], verdict["root_cause"]) == ("reset", "disk_stalled"), verdict
    assert verdict["culprit"]["name"] == "vda"
    assert bundle.rows("ds_pending") and bundle.rows("sched")
    wait_for(lambda: any((group["kind"], group["root_cause"]) == ("reset", "disk_stalled")
                         for group in server.ask("groups")["groups"]))


def test_without_it_the_server_gets_the_summaries_and_the_panic(uploads):
    bundle, verdict = uploads["plain"]
    assert bundle.kinds == ["reset"] and not bundle.rows("sched")
    assert sum(int(row["frames"]) for row in bundle.rows("summary")) == 1
    assert any(int(row["requests"]) for row in bundle.rows("summary"))
    panic = bundle.manifest["jankbox"]["panic"]
    assert panic["kind"] == "hung_task" and verdict["site"] == panic["functions"][0]
    assert "watchdog" not in panic["functions"], "it is the hung task's stack, and not the panic's own"
