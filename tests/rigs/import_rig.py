"""`jankbox import`, with a key of its own."""

import json
from types import SimpleNamespace

from agent_rig import Bundle
from server_rig import run


def jankbox(folder, command, *arguments):
    return run("jankbox", command, "--config=/dev/null", f"--agent.state_dir={folder / 'state'}", *arguments)


def imported(folder, source, *flags, raw=False):
    """The summary's keys, with `bundle` and `stderr`."""
    path = folder / "out" / "imported.tar"
    privacy = ["--privacy.anonymize=false"] if raw else []
    result = jankbox(folder, "import", source, "-o", path, "--json", *privacy, *flags)
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(**json.loads(result.stdout), bundle=Bundle(path), stderr=result.stderr)


def verdict(folder, made):
    result = jankbox(folder, "show", made.path, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def cells(made, stream, *columns):
    return [tuple(row[column] for column in columns) for row in made.bundle.rows(stream)]
