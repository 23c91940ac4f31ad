"""Times steps.cc under qemu-user, alone and in dual runs, and prints the seconds as JSON.

usage: dual_race.py FOLDER DELAY_SECONDS STEPS ROWS ROUNDS
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from dual_rig import ARM64, DelayProxy, DualDevice, register, script, steps, summary
from replay_rig import ENVIRONMENT, arm64_shim_flags
from server_rig import Server


def race(command, lines):
    """The seconds until the last step's answer and until the exit, the output, and stderr."""
    began = time.monotonic()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as process:
        process.stdin.write(script(*lines))
        process.stdin.close()
        output = b"".join(process.stdout.readline() for _ in range(2 * len(lines)))
        answered = time.monotonic() - began
        output += process.stdout.read()
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    return {"answered": answered, "exited": time.monotonic() - began, "output": output.decode(),
            "errors": errors.decode()}


def dual_race(device, lines, is_server_first):
    """A run that never reached its server, or went on alone, would say nothing about a slow one."""
    found = race(device.command("-v"), lines)
    (errors,) = found["errors"].splitlines()
    from_server, _, _ = summary(errors.encode())
    assert (from_server > 0) == is_server_first and "; 0 bytes of log sent" not in errors, errors
    return found


def main(folder, delay, count, rows, rounds):
    lines = [f"work {rows + number}" for number in range(count)]
    program = steps("-O2", compiler=ARM64)
    found = {"native": [], "alone": [], "fast": [], "slow": []}
    with Server(folder) as server, DelayProxy(server.port, delay) as link:
        device = DualDevice(folder / "device", server, program, link.flag, *arm64_shim_flags())
        register(server, program, "-O2")
        assert device.run([]).returncode == 0, "it enrols"
        for _ in range(rounds):
            found["native"].append(race([steps("-O2")], lines))
            found["alone"].append(race(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program], lines))
            for name, repeats in (("fast", 1), ("slow", 1000)):
                register(server, program, "-O2", f"-DREPEATS={repeats}")
                found[name].append(dual_race(device, lines, is_server_first=repeats == 1))
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), *map(int, sys.argv[3:]))
