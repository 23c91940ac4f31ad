"""Old rows leave the catalog. The tests move times back in it, since they cannot wait for a year."""

import pytest

from bundle_builder import BundleBuilder
from dashboard_rig import Fleet
from server_rig import only_error_line, wait_until

DAY_NS = 86_400 * 10**9


@pytest.fixture
def fleet(live_server):
    return Fleet(live_server)


def count(fleet, table):
    return fleet.run_sql(f"SELECT COUNT(*) FROM {table}")[0][0]


def test_old_usage_goes_and_its_bundles_leave_comparisons(fleet):
    old = BundleBuilder()
    old.wall_begin -= 1000 * DAY_NS
    device = fleet.add_device("1.0", [old])
    wait_until(lambda: count(fleet, "analyses") == 1)
    fleet.run_sql("INSERT INTO usage_periods SELECT device, 'old', day - 401, build, model, thresholds, "
                  "recorded_ms, captures FROM usage_periods")
    fleet.run_sql("INSERT INTO usage_apps VALUES (?, 'old', 'player', 1, 1)", device)

    def baseline():
        cohort = fleet.get("compare?baseline=1.0&candidate=1.1")["baseline"]
        return cohort["hours"], cohort["bundles"]

    assert baseline() == (40, 1)
    removed = fleet.server.ask("retention", "apply")["removed"]
    assert (count(fleet, "usage_periods"), count(fleet, "usage_apps"), count(fleet, "bundles")) == (1, 0, 1)
    assert removed["old_usage_periods"]["count"] == 1
    assert baseline() == (20, 0)


def test_a_shorter_history_needs_force_and_may_be_off(fleet):
    server = fleet.server
    fleet.add_device("1.0", [BundleBuilder()])
    fleet.run_sql("UPDATE usage_periods SET day = day - 100")
    assert "--force" in only_error_line(server.command("retention", "set", "--history-age", "30d"))
    assert server.ask("retention", "set", "--history-age", "off")["history_age_seconds"] is None
    fleet.run_sql("UPDATE usage_periods SET day = 1")
    fleet.run_sql("UPDATE audit_log SET at_ns = 1")
    audited = count(fleet, "audit_log")
    assert server.ask("retention", "apply")["removed"] == {}
    server.ask("retention", "set", "--history-age", "30d", "--force")
    server.ask("retention", "apply")
    assert (count(fleet, "usage_periods"), count(fleet, "audit_log")) == (0, audited + 1)


def test_an_age_for_bundles_needs_force_if_it_would_remove_usage(fleet):
    fleet.add_device("1.0", [BundleBuilder()])
    fleet.run_sql("UPDATE usage_periods SET day = day - 100")
    assert "--force" in only_error_line(fleet.server.command("retention", "set", "--max-age", "30d"))
    fleet.server.ask("retention", "set", "--max-age", "200d")


def test_a_deleted_device_is_in_no_file_of_a_running_server(fleet):
    bundle = BundleBuilder()
    device = fleet.add_device("a-telling-build", [bundle])
    wait_until(lambda: count(fleet, "analyses") == 1)

    def files_that_tell():
        return [path.name for path in fleet.server.data.glob("catalog.db*")
                if b"a-telling-build" in path.read_bytes()]

    assert files_that_tell()
    fleet.server.ask("devices", "delete", device)
    assert files_that_tell() == []
