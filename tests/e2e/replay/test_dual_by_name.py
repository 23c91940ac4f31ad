"""A dual run has a connection of its own, which must find the server as uploads do."""

from dual_rig import DualDevice, echo, read_through, register, steps
from server_rig import Server


def test_an_address_from_the_settings_stands_in_for_dns(tmp_path):
    server = Server(tmp_path / "server", host="fleet.invalid")
    server.host, server.tls.check_hostname = "127.0.0.1", False
    register(server, steps())
    device = DualDevice(tmp_path / "device", server, steps(), "--upload.proxy=off",
                        "--upload.resolve=127.0.0.1")
    with server, device.start(["gate", "a"]) as run:
        # The gate holds the device's build, so this can only come from the server.
        assert read_through(run.stdout.fileno(), echo("a")) == echo("gate", "a")
        assert device.finish(run) == (0, b"", b"")
