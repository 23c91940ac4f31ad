"""Runs clang-tidy on every unit of a configured build, but for those that have passed before in any clone.

usage: tidy.py BUILD CACHE
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
PLUGIN_SOURCE = ROOT / ".scripts/tidy_scope.cc"


def fingerprint(unit: dict[str, str], tool: bytes) -> str:
    """Covers all that clang-tidy would read, comments included, but not where the clone is."""
    command = shlex.split(unit["command"])
    command[command.index("-o") + 1] = "-"
    source = subprocess.run([*command, "-E", "-C", "-dD"], cwd=unit["directory"], capture_output=True)
    parts = [tool, unit["command"].encode(), source.stdout, source.stderr]
    return hashlib.sha256(b"\0".join(parts).replace(bytes(ROOT), b"")).hexdigest()


def passes(unit: dict[str, str], build: Path, stamp: Path) -> bool:
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", "-p", str(build), unit["file"]]
    # A check can misjudge a call into a header that the plugin hides, so a run without it decides a failure.
    for attempt in ([*command, f"--load={build}/tidy_scope.so"], command):
        result = subprocess.run(attempt, capture_output=True, text=True)
        if result.returncode == 0:
            stamp.touch()
            return True
    print(result.stdout or result.stderr, flush=True)
    return False


def main(build: Path, cache: Path) -> int:
    subprocess.run(["ccache", "clang++", "-fPIC", "-isystem", "/usr/lib/llvm-14/include", "-c",
                    os.path.relpath(PLUGIN_SOURCE, build), "-o", "tidy_scope.o"], cwd=build, check=True)
    subprocess.run(["clang++", "-shared", "tidy_scope.o", "-o", "tidy_scope.so"], cwd=build, check=True)
    version = subprocess.check_output(["clang-tidy", "--version"])
    tool = version + CONFIG.read_bytes() + PLUGIN_SOURCE.read_bytes()
    units = json.loads((build / "compile_commands.json").read_text())
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        results = list(workers.map(lambda unit: passes(unit, build, cache / fingerprint(unit, tool)), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
