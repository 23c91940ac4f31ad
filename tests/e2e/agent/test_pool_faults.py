"""The real agent's pool under apps that damage it, die in it and resize it."""

import json
import os
from pathlib import Path

import pytest

from agent_rig import MS, SECOND
from server_rig import only_error_line, run, wait_until

MIB = 1 << 20
BLOCK = 4096
MAX_SIZE = 8 * MIB
PAYLOAD = 2 * MAX_SIZE + 1024 * BLOCK  # The end of the mapping: see Pool::Create.
COUNTERS_PER_MIB = MIB // 24
HOUR = 3600 * SECOND

TOOLS = f"""
import random, signal
noise = random.Random(1)
name = sdk.name(b'count')
written = 0

def mappings(file):
    for line in open('/proc/self/maps').readlines():
        if file in line and ' rw' in line:
            yield [int(address, 16) for address in line.split()[0].split('-')]

def spans(part):
    for start, end in mappings('jankbox-watch' if part == 'watch' else 'jankbox-pool'):
        middle = end - {PAYLOAD}
        yield {{'headers': (start, middle), 'payload': (middle, end)}}.get(part, (start, end))

def scribble(part):
    found = list(spans(part))
    for start, end in found:
        ctypes.memmove(start, noise.randbytes(end - start), end - start)
    return len(found)

def count(records):
    global written
    for _ in range(records):
        sdk.counter(name, written)
        written += 1
    return written

def overwrite(records):
    # The first lap closes every block, but an rseq lane keeps its own until its CPU writes again.
    count(records)
    cpus = os.sched_getaffinity(0)
    for cpu in cpus:
        os.sched_setaffinity(0, [cpu])
        count(1)
    os.sched_setaffinity(0, cpus)
    count(records)

def repeat(work):
    global stopped, worker
    def loop():
        while not stopped.wait(0.001):
            work()
    stopped = threading.Event()
    worker = threading.Thread(target=loop)
    worker.start()

def stop():
    stopped.set()
    worker.join()

def hang_in_a_write():
    for start, end in spans('payload'):
        libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), 1)
    libc.signal(signal.SIGSEGV, libc.pause)
    count(1)
"""


@pytest.fixture(params=["auto", "atomic"])
def agent(request, start_agent):
    return start_agent(*flags(request.param))


def flags(write_path):
    return "--pool.size=1MiB", f"--pool.max_size={MAX_SIZE // MIB}MiB", f"--pool.write_path={write_path}"


def start_app(agent, name="test-app"):
    app = agent.app(name)
    app.do(TOOLS)
    return app


def pool(agent):
    return agent.status()["pool"]


def replacements(agent):
    return agent.status()["lost"].get("pool_damaged", 0)


def allocated(agent):
    """The memory that the kernel holds for the pool."""
    for descriptor in Path(f"/proc/{agent.process.pid}/fd").iterdir():
        try:
            if "jankbox-pool" in os.readlink(descriptor):
                return descriptor.stat().st_blocks * 512
        except FileNotFoundError:
            continue  # A client's socket, closed since the listing.
    raise AssertionError("the agent has no pool")


def checked_report(agent):
    bundle = agent.report()
    shown = run("jankbox", "show", bundle.path)
    assert shown.returncode == 0, shown.stderr
    return bundle


def counts(bundle, app):
    """The app's counts from the moment at which the bundle claims to be complete."""
    return [int(row["value"]) for row in bundle.rows("app", event="counter", pid=app.pid)
            if int(row["mono_ns"]) >= bundle.window["complete_since_mono_ns"]]


def assert_keeps_the_newest(agent, app, at_least):
    written = app.do("written")
    kept = counts(checked_report(agent), app)
    assert len(kept) >= at_least
    assert kept == list(range(written - len(kept), written))


def assert_records_again(agent, app):
    agent.report()  # The agent checks the pool before a report, so no replacement is still to come.
    wait_until(lambda: app.pid in [attached["pid"] for attached in agent.status()["apps"]])
    wait_until(lambda: app.do("attached()"))
    app.do(f"overwrite({pool(agent)['size_bytes'] // 20})")  # Noise in the payload alone is still there.
    assert_keeps_the_newest(agent, app, COUNTERS_PER_MIB // 4)


@pytest.mark.parametrize("part", ["all", "headers"])
def test_a_pool_full_of_noise_is_counted_and_replaced(agent, part):
    bystander, vandal = start_app(agent), start_app(agent, "vandal")
    bystander.do("count(1000)")
    assert vandal.do(f"scribble({part!r})") == 1
    bystander.do("count(10)")
    wait_until(lambda: replacements(agent) == 1)
    assert "an app has overwritten it" in agent.log.read_text()
    assert_records_again(agent, bystander)
    assert replacements(agent) == 1
    assert allocated(agent) < 2 * MIB


def test_noise_in_the_payload_is_counted_by_the_packer(agent):
    bystander, vandal = start_app(agent), start_app(agent, "vandal")
    bystander.do("count(5000)")
    assert vandal.do("scribble('payload')") == 1
    bundle = checked_report(agent)
    assert bundle.lost["damaged_blocks"] >= 5000 * 24 // BLOCK
    assert counts(bundle, bystander) == []

    assert_records_again(agent, bystander)
    assert replacements(agent) == 0


def test_noise_in_a_watch_page_costs_other_apps_nothing(start_agent):
    agent = start_agent(*flags("auto"), "--trigger.freeze=100ms", "--trigger.jank=100ms")
    bystander, vandal = start_app(agent), start_app(agent, "vandal")
    bystander.do("count(1000)")
    for _ in range(4):
        before = agent.status()["lost"].get("app_records_dropped", 0)
        assert vandal.do("scribble('watch')") == 1
        wait_until(lambda: agent.status()["lost"].get("app_records_dropped", 0) > before)
    assert_keeps_the_newest(agent, bystander, 1000)
    assert replacements(agent) == 0


def test_the_agent_serves_through_continuous_noise(agent):
    bystander, vandal = start_app(agent), start_app(agent, "vandal")
    bystander.do("repeat(lambda: count(1))")
    vandal.do("repeat(lambda: [scribble(part) for part in ('headers', 'watch', 'headers', 'payload')])")
    for _ in range(3):
        before = replacements(agent)
        checked_report(agent)
        resized = agent.jankbox("resize", "1200KiB")
        assert resized.returncode == 0 or "damaged the pool" in only_error_line(resized)
        wait_until(lambda: replacements(agent) > before)
    vandal.do("stop()")
    bystander.do("stop()")
    assert_records_again(agent, bystander)


def test_apps_killed_in_an_atomic_write_hold_no_block(start_agent):
    agent = start_agent(*flags("atomic"))
    survivor = start_app(agent)
    victims = [start_app(agent, "victim") for _ in range(4)]
    for victim in victims:
        victim.begin("hang_in_a_write()")
    wait_until(lambda: pool(agent)["busy_blocks"] == len(victims))
    survivor.do(f"count({2 * COUNTERS_PER_MIB})")
    assert_keeps_the_newest(agent, survivor, COUNTERS_PER_MIB // 4)

    for victim in victims[1:]:
        victim.process.kill()
    wait_until(lambda: pool(agent)["busy_blocks"] == 1)
    victims[0].process.kill()
    wait_until(lambda: pool(agent)["busy_blocks"] == 0)


def test_a_forked_child_killed_in_an_atomic_write_holds_no_block(start_agent):
    agent = start_agent(*flags("atomic"))
    parent = start_app(agent)
    parent.do("child = os.fork()\nif child == 0: libc.prctl(1, signal.SIGKILL); hang_in_a_write()")
    wait_until(lambda: pool(agent)["busy_blocks"] == 1)
    parent.do("os.kill(child, signal.SIGKILL); os.waitpid(child, 0)")
    wait_until(lambda: pool(agent)["busy_blocks"] == 0)


def test_resize_keeps_the_newest_events_and_gives_memory_back(agent):
    app = start_app(agent)
    app.do("count(1000); repeat(lambda: count(1))")
    assert json.loads(agent.output("resize", "--json", "4MiB")) == {
        "size_bytes": 4 * MIB, "requested_bytes": 4 * MIB}
    assert allocated(agent) >= 4 * MIB
    app.do(f"stop(); count({COUNTERS_PER_MIB})")
    assert_keeps_the_newest(agent, app, app.do("written"))

    app.do(f"count({4 * COUNTERS_PER_MIB}); repeat(lambda: count(1))")
    assert agent.output("resize", "1MiB") == "the pool is 1 MiB\n"
    assert allocated(agent) < 1.25 * MIB
    app.do("stop()")
    assert_keeps_the_newest(agent, app, COUNTERS_PER_MIB // 2)


@pytest.mark.parametrize("ending", ["release", "timeout", "exit"])
def test_an_app_grows_the_pool_for_a_while(agent, ending):
    writer, grower = start_app(agent), start_app(agent, "grower")
    writer.do("repeat(lambda: count(1))")
    assert grower.do(f"sdk.pool_grow({3 * MIB}, {HOUR})") == 0
    wait_until(lambda: pool(agent)["size_bytes"] == 3 * MIB)
    assert allocated(agent) >= 3 * MIB
    writer.do(f"stop(); count({2 * COUNTERS_PER_MIB}); repeat(lambda: count(1))")

    if ending == "exit":
        grower.process.kill()
    else:
        grower.do("sdk.pool_release()" if ending == "release" else f"sdk.pool_grow({3 * MIB}, {100 * MS})")
    wait_until(lambda: pool(agent)["size_bytes"] == MIB)
    assert allocated(agent) < 1.25 * MIB
    writer.do("stop()")
    assert_keeps_the_newest(agent, writer, COUNTERS_PER_MIB // 2)


def test_an_app_gets_no_more_than_the_largest_pool(start_agent):
    agent = start_agent(*flags("auto"))
    assert start_app(agent).do(f"sdk.pool_grow({1 << 63}, {HOUR})") == 0
    wait_until(lambda: pool(agent)["size_bytes"] == MAX_SIZE)
    assert "while an app holds it there" in agent.output("resize", "2MiB")


@pytest.mark.parametrize("size, code, advice", [
    ("4KiB", 1, "give at least"), ("9MiB", 1, "pool.max_size"), ("plenty", 2, "plenty")])
def test_a_bad_size_gets_one_clear_line(start_agent, size, code, advice):
    agent = start_agent(*flags("auto"))
    assert advice in only_error_line(agent.jankbox("resize", size), code)
    assert pool(agent)["size_bytes"] == MIB
