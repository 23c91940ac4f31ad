"""Runs clang-tidy on every unit of a configured build, but for those that passed before and are unchanged.

usage: tidy.py BUILD
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"


def fingerprint(unit: dict[str, str], tool_version: bytes) -> str:
    """Covers all that clang-tidy would read, comments included."""
    command = shlex.split(unit["command"])
    command[command.index("-o") + 1] = "-"
    source = subprocess.run([*command, "-E", "-C", "-dD"], cwd=unit["directory"], capture_output=True)
    parts = [tool_version, CONFIG.read_bytes(), unit["command"].encode(), source.stdout, source.stderr]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def passes(unit: dict[str, str], build: Path, tool_version: bytes) -> bool:
    stamp = build / "tidy-passed" / fingerprint(unit, tool_version)
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", "-p", str(build), unit["file"]]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: Path) -> int:
    units = json.loads((build / "compile_commands.json").read_text())
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    (build / "tidy-passed").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        results = list(workers.map(lambda unit: passes(unit, build, version), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
