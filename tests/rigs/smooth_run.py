"""Runs the example app at 60 Hz under light noise, with every trigger at its default. Needs root.

    smooth_run.py [SECONDS]

It prints the verdict of anything that fired, and then fails.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent_rig import Agent, Disk
from scenario_rig import verdict_of
from server_rig import BUILD

DEFAULTS = ["--trigger.jank=100ms", "--trigger.freeze=2s", "--trigger.slow_io=1s",
            "--trigger.system_stall=2s", "--trigger.slow_frames=3s"]


def main(seconds):
    with (tempfile.TemporaryDirectory() as folder, Disk(Path(folder) / "rig") as disk,
          Agent(Path(folder) / "agent", *DEFAULTS, disk=disk) as agent,
          subprocess.Popen([sys.executable, "-B", Path(__file__).with_name("noise.py"), "0.1", disk.mount],
                           stdin=subprocess.PIPE),
          subprocess.Popen([BUILD / "bin/jankbox-example"], stdout=subprocess.DEVNULL,
                           env={**os.environ, "JANKBOX_SOCKET": str(agent.socket)}) as app):
        try:
            time.sleep(seconds)
            totals = agent.report().manifest["jankbox"]["totals"]
        finally:
            app.terminate()
        verdicts = [verdict_of(bundle) for bundle in agent.staged()]
    fired = [glitch for verdict in verdicts for glitch in verdict["glitches"] if glitch["kind"] != "report"]
    for glitch in fired:
        print(f"{glitch['kind']}, {glitch['root_cause']}: {glitch['summary']}")
    suppressed = sum(totals["suppressed"].values())
    print(f"{totals['frames']} frames in {seconds} s: {len(fired)} triggers, and {suppressed} suppressed")
    return 1 if fired or suppressed or not totals["frames"] else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 600))
