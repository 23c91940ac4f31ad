"""Both daemons' side of systemd's notify protocol, against a socket of the test's own."""

import os
import secrets
import signal
import socket

import pytest

from server_rig import TIMEOUT, Server


@pytest.fixture(params=["path", "abstract"])
def manager(request, tmp_path_factory):
    """The socket, and the variables that name it."""
    name = f"@jankbox-test-{secrets.token_hex(8)}"
    if request.param == "path":
        name = str(tmp_path_factory.mktemp("manager") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        listening.bind(name.replace("@", "\0"))
        listening.settimeout(TIMEOUT)
        yield listening, {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "200000"}


def await_state(listening, wanted):
    for _ in range(TIMEOUT * 20):
        if listening.recv(100) == wanted:
            return
    pytest.fail(f"the daemon never said {wanted}")


def check_life(listening, process):
    await_state(listening, b"READY=1")
    assert [listening.recv(100) for _ in range(15)] == [b"WATCHDOG=1"] * 15
    process.send_signal(signal.SIGTERM)
    await_state(listening, b"STOPPING=1")
    assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("consent", ["given", "ask"])
def test_the_agent_is_ready_and_beats(manager, start_agent, consent):
    listening, variables = manager
    agent = start_agent(f"--privacy.consent={consent}", env={**os.environ, **variables})
    check_life(listening, agent.process)


def test_the_server_is_ready_and_beats(manager, tmp_path, monkeypatch):
    listening, variables = manager
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with Server(tmp_path) as server:
        check_life(listening, server.process)


def test_another_process_s_watchdog_is_left_alone(manager, start_agent):
    listening, variables = manager
    agent = start_agent(env={**os.environ, **variables, "WATCHDOG_PID": str(os.getpid())})
    assert listening.recv(100) == b"READY=1"
    agent.stop()
    assert listening.recv(100) == b"STOPPING=1"
