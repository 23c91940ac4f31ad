"""Operation shipping: what pack chooses, and that the replica ends as the original did."""

import os
import random
import shlex
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from replay_rig import ENVIRONMENT, build
from server_rig import TIMEOUT, wait_until
from ship_rig import Shipment, listing, noise


@pytest.fixture
def shipment(tmp_path):
    made = Shipment(tmp_path)
    made.write("data", noise(65536))
    return made


def make_database(path, rows):
    chance = random.Random(1)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table notes(id integer primary key, score integer, text)")
        database.executemany("insert into notes values(?, 0, ?)",
                             ((row, chance.randbytes(50).hex()) for row in range(rows)))


def test_a_random_update_of_a_database_ships_in_a_thirtieth_of_its_zstd(tmp_path):
    shipment = Shipment(tmp_path)
    database = shipment.original / "app.db"
    make_database(database, 55_000)
    assert database.stat().st_size > 6e6
    before = database.read_bytes()
    report = shipment.ship("sqlite3", "app.db", "update notes set score = random() where random() % 4 = 0",
                           method="log")
    assert (shipment.replica / "app.db").read_bytes() == database.read_bytes() != before
    compressed = subprocess.run(["zstd", "-c", database], capture_output=True, check=True).stdout
    assert 30 * report["patch_bytes"] <= len(compressed)


def test_patches_follow_one_another(shipment):
    make_database(shipment.original / "app.db", 2000)
    for sql in ("create index by_text on notes(text)", "delete from notes where random() % 2 = 0; vacuum"):
        shipment.ship("sqlite3", "app.db", method="log", input=f"{sql};\n".encode())


def test_a_script_creates_renames_and_deletes_files(shipment):
    shipment.write("old/name", noise(50_000, 2))
    shipment.write("doomed", b"text")
    shipment.write("change.py", b"""
import os, random
os.makedirs("new/empty")
with open("new/draft", "wb") as file:
    file.write(random.randbytes(2_000_000))
os.rename("new/draft", "new/made")
with open("old/name", "r+b") as file:
    file.write(file.read()[::-1])
os.rename("old/name", "renamed")
os.rmdir("old")
os.remove("doomed")
""")
    report = shipment.ship("/usr/bin/python3", "-I", "change.py", method="log")
    assert (report["created"], report["changed"], report["removed"]) == (4, 0, 3)
    assert report["patch_bytes"] < 1_000_000


def test_sed_in_place_ships_as_its_log_even_behind_a_launcher(shipment):
    shipment.write("text", noise(100_000).hex("\n", 30).encode())
    assert shipment.ship("env", "sed", "-i", "s/a/A/", "text", method="log")["patch_bytes"] < 4000


def test_a_tiny_edit_by_a_program_that_reads_much_picks_the_files(shipment):
    (shipment.top / "input").write_bytes(noise(2_000_000))
    shipment.write("sum", b"none yet\n")
    report = shipment.ship("openssl", "sha256", "-out", "sum", "../input", method="files")
    assert report["why_not_replayed"] == "" and report["patch_bytes"] < 500


@pytest.mark.parametrize("way", "append vectors relay hole regrow reserve map threads lock".split())
def test_each_way_to_write_a_file_replays(shipment, way):
    assert shipment.ship(build("file_calls.c"), way, method="log")["patch_bytes"] < 4000


def test_a_result_that_the_log_cannot_give_travels_beside_it(shipment):
    assert shipment.ship(build("file_calls.c"), "sendfile", method="log")["patch_bytes"] < 4000


def test_an_executable_in_the_folder_is_taken_from_the_replica(shipment):
    shutil.copy(build("file_calls.c"), shipment.original / "tool")
    shipment.ship("./tool", "append", method="log")


@pytest.mark.parametrize("command, reason", [
    (["sh", "-c", "date > now; cat data now > both"], "fork"),
    (["sqlite3", "db", "pragma journal_mode = wal; create table t as select random()"], "shared mapping"),
    (["sh", "-c", "printf x >> data; exec sed -i s/a/b/ data"], "in a way that the log does not hold"),
])
def test_a_command_that_cannot_be_replayed_ships_its_files_and_says_why(shipment, command, reason):
    report = shipment.ship(*command, method="files")
    assert reason in report["why_not_replayed"] and reason in report["stderr"]


def test_a_static_program_ships_its_files(shipment):
    assert "static" in shipment.ship(build("file_calls.c", "-static"), "append", method="files")["stderr"]


def test_a_log_that_does_not_replay_is_never_shipped(shipment):
    script = "open F, '>', 'out'; print F map { pack 'N', rand 2**32 } 1..$ENV{COUNT}"
    environment = ENVIRONMENT | {"COUNT": "50000"}
    assert "diverged" in shipment.ship("perl", "-e", script, method="files", env=environment)["stderr"]
    shipment.ship("perl", "-e", script, method="log", env=environment, flags=["--env", "COUNT"])


def is_replaying(pid):
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return any(Path(f"/proc/{child}/comm").read_text() == "bwrap\n" for child in children)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_after_the_command_has_run_does_not_lose_its_patch(shipment, number):
    shipment.replicate()
    # The log lacks the variable, so the replay never ends.
    script = "1 until $ENV{GO}; open F, '>', 'out'; print F map { pack 'N', rand 2**32 } 1..50000"
    words = shipment.words("pack", "-o", shipment.patch, "--dir", ".", "--", "perl", "-e", script)
    with subprocess.Popen(words, cwd=shipment.original, env=ENVIRONMENT | {"GO": "1"},
                          stderr=subprocess.PIPE) as pack:
        wait_until(lambda: is_replaying(pack.pid))
        pack.send_signal(number)
        assert b"pack was interrupted" in pack.communicate(timeout=TIMEOUT)[1]
    assert (pack.returncode, shipment.apply()["method"]) == (0, "files")
    assert listing(shipment.replica) == listing(shipment.original)


def test_empty_results_are_no_reason_to_complain(shipment):
    assert shipment.ship("truncate", "-s", "0", "data", "new", method="files")["stderr"] == ""


def test_files_can_be_asked_for(shipment):
    shipment.ship(build("file_calls.c"), "append", method="files", flags=["--files"])


def test_moves_and_copies_cost_no_content(shipment):
    shipment.write("tree/big", noise(500_000, 2))
    assert shipment.ship("sh", "-c", "mv tree moved; cp data twin", method="files")["patch_bytes"] < 1000


def test_modes_links_empty_things_and_odd_names(shipment):
    shipment.shell("mkdir was-folder closed; touch was-folder/a was-file; chmod 555 closed; ln -s data link")
    report = shipment.ship("bash", "-ec", r"""
        rm -r was-folder was-file; ln -s /nowhere was-folder; mkdir -m 2750 was-file
        chmod 755 closed; echo in > closed/new; chmod 555 closed
        ln -sfn ../outside link; chmod 700 data; : > empty; mkdir -p deep/er; truncate -s 3M sparse
        for name in $'line\nbreak' $'\xff\xfe' ' -rf ' 'é"*' ..a; do echo "$name" > "./$name"; done
        touch -d 1960-01-01 empty""", method="files")
    assert report["left_out"] == []
    assert (shipment.replica / "sparse").stat().st_blocks < 100


def test_a_read_only_folder_is_opened_for_the_while(shipment, root):
    shipment.shell("mkdir closed; touch closed/old; chmod 555 closed")
    shipment.pack("mv", "closed/old", "closed/new")
    shipment.apply(under=["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"])
    assert listing(shipment.replica) == listing(shipment.original)


def test_what_cannot_be_shipped_is_named(shipment):
    shipment.shell("mkfifo stays goes")
    report = shipment.pack("sh", "-c", "mkfifo pipe; rm goes; chmod 4755 data")
    assert [omission["path"] for omission in report["left_out"]] == ["data", "pipe"]
    assert "FIFO" in report["stderr"]
    shipment.apply()
    assert sorted(listing(shipment.replica)) == ["data", "stays"]
    assert (shipment.replica / "data").stat().st_mode & 0o7777 == 0o755


def test_the_replica_keeps_its_own_files_modes_and_owners(shipment, root):
    shipment.pack(build("file_calls.c"), "append")
    (shipment.replica / "own").write_text("own")
    os.chmod(shipment.replica / "data", 0o640)
    os.chown(shipment.replica / "data", 1234, 5678)
    shipment.apply()
    status = (shipment.replica / "data").stat()
    assert status.st_size == 131072
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o640, 1234, 5678)
    assert (shipment.replica / "own").read_text() == "own"


def test_no_change_is_a_patch_too(shipment):
    report = shipment.ship("cksum", "data", method="files")
    assert (report["created"], report["changed"], report["removed"]) == (0, 0, 0)


def test_a_command_that_fails_keeps_its_status_and_gets_its_patch(shipment):
    report = shipment.ship("sh", "-c", "echo half > new; exit 3", method="files", status=3)
    assert "exit status 3" in report["stderr"]
    shipment.ship(build("file_calls.c"), "crash", method="log", status=-signal.SIGABRT)


def test_a_command_may_replace_the_whole_folder(shipment):
    shipment.ship("sh", "-c", "cd ..; mv original old; mkdir original; date > original/new", method="files")


@pytest.mark.parametrize("flags, command, complaint", [
    ("-o patch --dir original", "no-such-command", "no command"),
    ("-o patch --dir misspelt", "touch", "cannot open the folder misspelt"),
    ("-o original/data/patch --dir original", "touch", "Not a directory"),
])
def test_pack_fails_before_the_command_runs(shipment, flags, command, complaint):
    result = shipment.run(shipment.words("pack", *flags.split(), "--", command, "ran"))
    assert result.returncode == 1 and complaint in result.stderr.decode()
    assert set(os.listdir(shipment.top)) <= {"original", "state"}


def pack_in_a_shell(shipment, flags, command):
    line = f"{shlex.join(shipment.words('pack', '--dir', '.'))} {flags} -- {command}"
    return shipment.run(["sh", "-c", line], cwd=shipment.original)


@pytest.mark.parametrize("redirection", ["> new", ">> new", "> data", "2> new"])
def test_output_to_a_file_that_the_shell_has_made_or_emptied_is_refused(shipment, redirection):
    result = pack_in_a_shell(shipment, "-o ../patch", f"touch ran {redirection}")
    name = redirection.split()[1]
    errors = result.stderr + (shipment.original / name).read_bytes()
    assert result.returncode == 1 and f'its output goes to "{name}" in the folder'.encode() in errors
    assert not (shipment.original / "ran").exists() and not shipment.patch.exists()


@pytest.mark.parametrize("flags", ["-o ../patch", "-o - > own", "-o ../patch --json > own"])
def test_other_redirections_into_the_folder_ship(shipment, flags):
    shipment.replicate()
    result = pack_in_a_shell(shipment, flags, "date >> data" if "own" not in flags else "truncate -s 9 data")
    assert result.returncode == 0, result
    if "own" in flags:
        (shipment.original / "own").rename(shipment.top / "report" if "json" in flags else shipment.patch)
    assert shipment.apply()["changed"] == 1
    assert listing(shipment.replica) == listing(shipment.original)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_the_two_join_in_a_pipe_which_the_commands_output_stays_out_of(shipment, output):
    make_database(shipment.original / "app.db", 2000)
    shipment.replicate()
    words = shipment.words("pack", "-o", output, "--dir", shipment.original, "--", "sqlite3",
                           shipment.original / "app.db", "update notes set score = random(); select 'spoken'")
    with subprocess.Popen(words, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as pack:
        applied = shipment.run(shipment.words("apply", "-", "--dir", shipment.replica), input=None,
                               stdin=pack.stdout)
        assert pack.stderr.read().startswith(b"spoken\n")
    assert (pack.returncode, applied.returncode) == (0, 0) and b"as the log" in applied.stdout
    assert listing(shipment.replica) == listing(shipment.original)


def test_a_patch_that_the_pipe_will_not_take_is_kept(shipment):
    shipment.replicate()
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(shipment.words("pack", "-o", "-", "--dir", ".", "--", "rm", "data"),
                            stdout=writing, stderr=subprocess.PIPE, cwd=shipment.original, timeout=TIMEOUT,
                            env=ENVIRONMENT | {"TMPDIR": str(shipment.top)})
    os.close(writing)
    (shipment.patch,) = shipment.top.glob("*.patch")
    assert result.returncode == 1 and f"kept as {shipment.patch}" in result.stderr.decode()
    shipment.apply()
    assert listing(shipment.replica) == {}
