"""The SDK against a real agent."""

import signal
import subprocess

import pytest

from server_rig import BUILD, wait_until


def await_attached(app, wanted=True):
    wait_until(lambda: app.do("attached()") == wanted)


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_app_and_kernel_events_are_in_order_on_one_clock(start_agent, disk, clock):
    """A rename is traced between two instants. Order both ways, in gaps under 20 us, bounds any offset."""
    agent = start_agent(f"--pool.clock={clock}", disk=disk)
    app = agent.app()
    app.do("""
before, after = sdk.name(b'before'), sdk.name(b'after')
for _ in range(30):
    time.sleep(0.02)
    for _ in range(10): sdk.instant(before); rename(b'x'); sdk.instant(after)""")
    bundle = agent.report()

    def times(stream, **wanted):
        return [int(row["mono_ns"]) for row in bundle.rows(stream, tid=app.pid, **wanted)]

    rounds = list(zip(times("app", name="before"), times("task", event="rename")[-300:],
                      times("app", name="after"), strict=True))
    assert all(before < kernel < after for before, kernel, after in rounds)
    assert min(after - before for before, _, after in rounds) < 20_000


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_app_attaches_to_an_agent_that_comes_later_or_restarts(start_agent, how):
    agent = start_agent("--trigger.freeze=1h")
    agent.stop()
    app = agent.app()
    app.do("name = sdk.name(b'kept'); sdk.counter(name, -1)")
    for number in range(3):
        agent.start()
        await_attached(app)
        app.do(f"sdk.counter(name, {number})")
        bundle = agent.report()
        assert [(row["name"], row["value"]) for row in bundle.rows("app", event="counter")] == [
            ("kept", str(number))]
        assert bundle.kinds == ["report"]
        agent.stop(how)
        await_attached(app, False)
        # Beats with no agent are not recorded, so this one must not count as missed later.
        app.do("sdk.heartbeat(1)")


@pytest.mark.parametrize("path", ["auto", "atomic"])
def test_a_forked_child_records_as_itself_from_its_first_call(start_agent, path):
    agent = start_agent(f"--pool.write_path={path}")
    app = agent.app()
    agent.process.send_signal(signal.SIGSTOP)
    child = app.do("""
shared = sdk.name(b'shared')
child = os.fork()
if child == 0:
    sdk.counter(shared, 1); sdk.counter(sdk.name(b'only child'), 2); os._exit(0)
os.waitpid(child, 0)
sdk.counter(sdk.name(b'only parent'), 3)
child""")
    agent.process.send_signal(signal.SIGCONT)
    assert [(int(row["pid"]), int(row["tid"]), row["name"]) for row in agent.report().rows("app")] == [
        (child, child, "shared"), (child, child, "only child"), (app.pid, app.pid, "only parent")]


def test_a_stopped_agent_blocks_no_call_and_dropped_triggers_are_counted(start_agent):
    agent = start_agent("--trigger.jank=100ms", "--capture.max_per_day=0")
    app = agent.app()
    agent.process.send_signal(signal.SIGSTOP)
    app.do("""
jank(times=5000)
names = [sdk.name(b'%d' % i) for i in range(5000)]
sdk.instant(names[-1])""")
    agent.process.send_signal(signal.SIGCONT)

    def accounted_for():
        status = agent.status()
        return status["lost"].get("app_triggers_dropped", 0) + sum(status["captures"]["suppressed"].values())

    wait_until(lambda: accounted_for() == 5000)
    assert agent.status()["lost"]["app_triggers_dropped"] > 0
    assert agent.report().rows("app", event="instant")[0]["name"] == "4999"


def test_threads_lose_and_repeat_nothing(start_agent):
    agent = start_agent()
    agent.app().do("""
def count():
    for i in range(5000): sdk.counter(0, i)
threads = [threading.Thread(target=count) for _ in range(8)]
for thread in threads: thread.start()
for thread in threads: thread.join()
sdk.close(); sdk.counter(0, -1)""")
    by_thread = {}
    for row in agent.report().rows("app"):
        by_thread.setdefault(row["tid"], []).append(int(row["value"]))
    assert list(by_thread.values()) == [list(range(5000))] * 8


def test_an_app_that_closes_every_descriptor_is_not_written_to(start_agent):
    agent = start_agent("--trigger.jank=100ms")
    app = agent.app()
    assert app.do("""
import select, socket
os.closerange(3, 1000)
ends = socket.socketpair()
jank(); sdk.name(b'new'); sdk.close()
[end.fileno() for end in ends], select.select(ends, [], [], 0)[0]""") == [[3, 4], []]


def test_an_app_that_locks_its_memory_does_not_fill_in_the_pools_address_space(start_agent, root):
    agent = start_agent()
    app = agent.app()
    grown_kib = app.do("""
def shared_kib(): return int(open('/proc/self/status').read().split('RssShmem:')[1].split()[0])
assert libc.mlockall(2) == 0
sdk.open(b'locked', None)
shared_kib()""")
    assert app.do("attached()") and grown_kib < 1024


def needed_libraries(path):
    dynamic = subprocess.run(["readelf", "-d", path], capture_output=True, text=True, check=True).stdout
    return {line.split("[")[1].split(".so")[0] for line in dynamic.splitlines() if "(NEEDED)" in line}


def test_the_sdk_and_the_agent_link_nothing_heavy():
    toolchain = {"libc", "libm", "libstdc++", "libgcc_s"}
    sdk, agent = (
        {name for name in needed_libraries(BUILD / path) if not name.startswith("ld-linux")}
        for path in ("lib/libjankbox.so", "bin/jankboxd"))
    assert "libc" in sdk and sdk <= toolchain
    assert agent <= toolchain | {"libtraceevent"}
