"""Each tracer, set up with a given amount of memory, and an emitter that records counters with it."""

import os
import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, Popen
from typing import Callable, Iterator, Optional

from agent import Agent, start_agent
from machine import BENCH_PROGRAMS, KIB, TRACEFS, background, is_isolated, require, run, scratch, wait_until

CPUS = os.sysconf("SC_NPROCESSORS_CONF")


@dataclass
class Tracer:
    emitter: "Popen[str]"
    # The values that the tracer still holds, read back through its own tools.
    read_back: Optional[Callable[[], set[int]]] = None
    recorded: int = 0

    def survivors(self) -> set[int]:
        return self.read_back() if self.read_back else set()

    def begin(self, order: str, events: int, *arguments: int) -> None:
        print(order, self.recorded, *arguments, file=self.emitter.stdin, flush=True)
        self.recorded += events

    def answer(self) -> float:
        line = self.emitter.stdout.readline() if self.emitter.stdout else ""
        require(bool(line), "the emitter ended")
        return float(line)

    def nanoseconds_per_event(self, threads: int, events: int) -> float:
        self.begin("time", events // threads * threads, threads, events // threads)
        return self.answer()

    def record_skewed(self, busy: int, quiet: int, turns: int) -> None:
        self.begin("skew", (busy + quiet) * turns, busy, quiet, turns)
        self.answer()


@contextmanager
def emitter(*arguments: object, **environment: str) -> Iterator[Tracer]:
    """Unless `environment` says otherwise, it finds no agent and no LTTng session of this user's."""
    with scratch() as empty:
        environment = {"JANKBOX_SOCKET": f"{empty}/none", "LTTNG_HOME": str(empty), **environment}
        with background(BENCH_PROGRAMS / "bench-emitter", *arguments, stdin=PIPE, stdout=PIPE,
                        env=environment) as process:
            yield Tracer(process)


@contextmanager
def sdk_on(agent: Agent) -> Iterator[Tracer]:
    def survivors() -> set[int]:
        bundle = agent.bundle(agent.report())
        require(not agent.status()["lost"], f"the agent lost records: {agent.status()['lost']}")
        return {int(value) for value, in bundle.columns("app", "value")}

    with emitter("sdk", JANKBOX_SOCKET=str(agent.socket)) as tracer:
        wait_until(lambda: bool(agent.status()["app_count"]), "the emitter to attach")
        tracer.read_back = survivors
        yield tracer


@contextmanager
def jankbox(memory: int, *flags: str) -> Iterator[Tracer]:
    with start_agent(f"--pool.size={memory}B", *flags) as agent, sdk_on(agent) as tracer:
        yield tracer


@contextmanager
def lttng(memory: int) -> Iterator[Tracer]:
    """A snapshot session with LTTng's default of four sub-buffers for each CPU, and no context fields."""
    require(os.geteuid() != 0 or is_isolated(), "root needs a mount namespace for an LTTng of its own")
    with ExitStack() as stack:
        home = stack.enter_context(scratch())
        at_home = ("env", f"LTTNG_HOME={home}")

        def control(*arguments: str) -> None:
            run(*at_home, "lttng", "--no-sessiond", *arguments)

        def survivors() -> set[int]:
            control("snapshot", "record")
            return set(map(int, re.findall(r"value = (\d+)", run("babeltrace2", home / "snapshot"))))

        stack.enter_context(background(*at_home, "lttng-sessiond", "--no-kernel", "--quiet",
                                       f"--pidfile={home}/pid", stderr=DEVNULL))
        wait_until((home / "pid").exists, "lttng-sessiond")
        control("create", "bench", "--snapshot", f"--output={home}/snapshot")
        sub_buffer = memory // CPUS // 4
        control("enable-channel", "--userspace", "--num-subbuf=4", f"--subbuf-size={sub_buffer}", "ring")
        control("enable-event", "--userspace", "--channel=ring", "bench:counter")
        control("start")
        tracer = stack.enter_context(emitter("lttng", LTTNG_HOME=str(home)))
        tracer.read_back = survivors
        yield tracer


@contextmanager
def ftrace(memory: int) -> Iterator[Tracer]:
    """trace_marker_raw, in an instance of its own."""
    instance = TRACEFS / f"instances/jankbox-bench-marker-{os.getpid()}"

    def survivors() -> set[int]:
        payloads = re.findall(r"buf:((?: [0-9a-f]{2}){8})", (instance / "trace").read_text())
        return {int.from_bytes(bytes.fromhex(payload), "little") for payload in payloads}

    instance.mkdir()
    try:
        (instance / "buffer_size_kb").write_text(str(memory // CPUS // KIB))
        with emitter("marker", instance / "trace_marker_raw") as tracer:
            tracer.read_back = survivors
            yield tracer
    finally:
        instance.rmdir()
