"""jankbox analyze, on a synthetic fleet of real bundle files."""

import json
import os
import pty
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest

from fleet_rig import call, json_lines, output, write_fleet
from server_rig import BUILD, only_error_line


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    return folder, write_fleet(folder, "--bundles", 500, "--devices", 80, "--events", 1000)


@pytest.fixture
def few(fleet, tmp_path):
    folder = tmp_path / "my bundles"
    (folder / "older").mkdir(parents=True)
    return folder, [shutil.copy(path, folder / "older") for path in sorted(fleet[0].iterdir())[:5]]


def test_twelve_planted_problems_give_those_twelve_groups(fleet):
    folder, planted = fleet
    groups = {group["group_key"]: group
              for group in json.loads(output("bin/jankbox", "analyze", "--json", folder))["groups"]}
    verdicts = json_lines(output("bin/jankbox", "analyze", "--verdicts", folder))
    assert len(verdicts) == len(planted) and len(groups) == 12
    assert len({verdict["glitches"][0]["pid"] for verdict in verdicts}) > 100
    assert len({verdict["glitches"][0]["culprit"]["device"] for verdict in verdicts} - {None}) == 3

    keys, plants = defaultdict(Counter), defaultdict(list)
    for verdict in verdicts:
        plant = planted[verdict["id"]]
        keys[plant["problem"]][verdict["glitches"][0]["group_key"]] += 1
        plants[plant["problem"]].append(plant)
    commonest = {problem: found.most_common(1)[0] for problem, found in keys.items()}
    right = sum(count for _, count in commonest.values())
    print(f"{right} of {len(planted)} glitches are in the right group")
    assert {key for key, _ in commonest.values()} == set(groups) and right >= 0.98 * len(planted)

    for problem, (key, _) in commonest.items():
        group, rows = groups[key], plants[problem]
        assert all(group[name] == rows[0][name] for name in ("app", "site", "root_cause"))
        assert group["devices"] == len({row["machine_id"] for row in rows})
        median = sorted(row["duration_ns"] for row in rows)[(len(rows) - 1) // 2]
        assert group["p50_ms"] == pytest.approx(median / 1e6, rel=0.016)
        assert planted[group["typical_bundle"]["id"]]["problem"] == problem
    devices = [group["devices"] for group in groups.values()]
    assert devices == sorted(devices, reverse=True)


def test_bad_files_are_named_and_the_rest_is_counted_once(few):
    folder, bundles = few
    whole = json.loads(output("bin/jankbox", "analyze", "--json", "-j", 1, folder))
    shutil.copy(bundles[0], folder / "z copy.TAR")
    with open(bundles[1], "rb") as bundle:
        (folder / "cut.tar").write_bytes(bundle.read(30000))
    (folder / "empty.tar").touch()
    (folder / "notes.txt").touch()
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.tar")

    result = call("bin/jankbox", "analyze", "--json", "-j", 4, folder, bundles[2], folder / "missing")
    report = json.loads(result.stdout)
    bad = [str(folder / name) for name in ("cut.tar", "empty.tar", "missing")]
    assert result.returncode == 1 and all(path in result.stderr for path in bad)
    assert [file["path"] for file in report["bad_files"]] == bad
    assert (report["bundles"], report["duplicates"], report["ignored_files"]) == (5, 2, 3)
    assert report["groups"] == whole["groups"]


def test_an_empty_folder_has_no_groups_and_wrong_usage_is_said(tmp_path):
    assert json.loads(output("bin/jankbox", "analyze", "--json", tmp_path))["groups"] == []
    assert "--jobs" in only_error_line(call("bin/jankbox", "analyze", "-j", 0, tmp_path), code=2)


def test_only_a_terminal_gets_a_progress_bar(few):
    folder, _ = few
    plain = call("bin/jankbox", "analyze", folder)
    assert plain.stderr == "" and plain.stdout.startswith("5 glitches in ")
    screen, terminal = pty.openpty()
    shown = subprocess.run([BUILD / "bin/jankbox", "analyze", folder], stdout=subprocess.PIPE,
                           stderr=terminal, text=True)
    assert b"0 of 5 bundles" in os.read(screen, 4096) and shown.stdout == plain.stdout
    os.close(terminal)
    os.close(screen)


def test_real_names_are_shown_for_pseudonyms(fleet, tmp_path):
    folder, planted = fleet
    bundle = next(folder / f"{id}.tar" for id, plant in planted.items() if plant["problem"] == 7)
    pseudonym = json.loads(output("bin/jankbox", "analyze", "--json", bundle))["groups"][0]["culprit"]["name"]
    assert pseudonym != "updater"
    (tmp_path / "names").write_bytes(f"\ufeff{pseudonym}\tupdater\r\n".encode())
    shown = output("bin/jankbox", "analyze", bundle, "--names", tmp_path / "names")
    assert "cpu_contention (updater) in gallery at scroll" in shown
