"""The routes that the dashboard reads, and its sessions, over real TLS."""

import json
import re
from http.cookies import SimpleCookie
from types import SimpleNamespace

import pytest

from dashboard_rig import Fleet
from bundle_builder import stalled_frame
from server_rig import ROOT, run


@pytest.fixture
def fleet(small_fleet):
    return small_fleet


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def log_in(server, token):
    response = server.request("POST", "/api/v1/session", bearer(token))
    assert response.status == 201, response.body
    [cookie] = SimpleCookie(response.headers["Set-Cookie"]).values()
    header = {"Cookie": f"theme=dark; {cookie.key}={cookie.value}"}
    return SimpleNamespace(cookie=cookie, header=header,
                           proof={**header, "X-CSRF-Token": json.loads(response.body)["csrf_token"]})


def status_with(server, session):
    return server.request("GET", "/api/v1/groups", session.header).status


def test_the_cookie_is_guarded_and_the_catalog_has_only_its_hash(fleet):
    cookie = log_in(fleet.server, fleet.viewer).cookie
    assert cookie.key.startswith("__Host-") and cookie["path"] == "/"
    assert (cookie["httponly"], cookie["secure"], cookie["samesite"]) == (True, True, "Strict")
    assert cookie.value not in str(fleet.run_sql("SELECT * FROM sessions"))


def test_only_an_operators_token_opens_a_session(fleet):
    session = log_in(fleet.server, fleet.viewer)
    for headers, status in [({}, 401), (bearer("jbv_wrong"), 401), (bearer(fleet.server.enrol_token), 403),
                            (bearer(session.cookie.value), 401), (session.proof, 403)]:
        response = fleet.server.request("POST", "/api/v1/session", headers)
        assert (response.status, response.headers["Set-Cookie"]) == (status, None)


@pytest.mark.parametrize("end", ["logout", "age", "revoke", "expire"])
def test_a_session_ends(fleet, end):
    server, token = fleet.server, fleet.server.ask("tokens", "create", "viewer")
    session, other = log_in(server, token["token"]), log_in(server, fleet.viewer)
    assert status_with(server, session) == 200
    if end == "logout":
        assert "Max-Age=0" in server.request("DELETE", "/api/v1/session", session.proof).headers["Set-Cookie"]
    elif end == "age":
        fleet.run_sql("UPDATE sessions SET expires_ns = expires_ns - ? WHERE token = ?", 12 * 3600 * 10**9,
                      token["id"])
    else:
        server.ask("tokens", end, token["id"])
    assert (status_with(server, session), status_with(server, other)) == (401, 200)


def test_a_session_is_in_the_catalog_and_not_in_a_server(live_server):
    session = log_in(live_server, live_server.ask("tokens", "create", "viewer")["token"])
    live_server.restart()
    assert status_with(live_server, session) == 200


def test_a_change_by_session_needs_its_own_csrf_token_and_the_role(fleet):
    server, path = fleet.server, f"/api/v1/devices/{fleet.old[0]}/labels/lab"
    admin, other, viewer = (log_in(server, token) for token in (fleet.admin, fleet.admin, fleet.viewer))
    for headers in admin.header, {**other.proof, **admin.header}, viewer.proof:
        assert server.request("PUT", path, headers).status == 403
    assert server.request("POST", path, {**admin.header, "X-HTTP-Method-Override": "PUT"}).status == 403
    assert server.request("DELETE", "/api/v1/session", admin.header).status == 403
    assert fleet.get("health?label=lab")["total"] == 0
    assert server.request("PUT", path, admin.proof).status == 200
    assert [device["id"] for device in fleet.get("health?label=lab")["devices"]] == fleet.old[:1]


def test_every_page_has_a_strict_policy(fleet):
    for path in "/", "/groups/1?next=//elsewhere", f"/api/v1{fleet.bundle_path(fleet.hostile)}/timeline":
        response = fleet.server.request("GET", path, bearer(fleet.viewer))
        policy = response.headers["Content-Security-Policy"]
        assert response.status == 200 and response.headers["X-Content-Type-Options"] == "nosniff"
        assert "default-src 'none'" in policy and "frame-ancestors" in policy
        assert not re.search(r"unsafe|\*|https?:", policy)


def test_files_are_the_sources_and_are_sent_once(fleet):
    response = fleet.server.request("GET", "/static/main.js")
    assert response.body == (ROOT / "backend/dashboard/pages/main.js").read_bytes()
    again = fleet.server.request("GET", "/static/main.js", {"If-None-Match": response.headers["ETag"]})
    assert (again.status, again.body) == (304, b"")
    for name in "absent.js", "index.html":
        assert fleet.server.request("GET", f"/static/{name}").status == 404


def test_groups_are_those_of_the_command(fleet):
    listed = fleet.get("groups")
    assert listed == fleet.server.ask("groups")
    assert [(group["site"], group["devices"]) for group in listed["groups"][:2]] == [
        ("save_state", 12), ("open_album", 6)]
    key = listed["groups"][0]["group_key"]
    assert fleet.get(f"groups/{key}?build=1.0")["devices"] == 6
    assert fleet.server.api("GET", f"groups/{key}?build=0.9", fleet.viewer)[0] == 404


def test_pages_of_a_list_hold_each_item_once(fleet):
    ids = [bundle["id"] for offset in range(0, 40, 10)
           for bundle in fleet.get(f"bundles?limit=10&offset={offset}")["bundles"]]
    assert sorted(ids) == sorted(fleet.contents)
    devices = [device["id"] for offset in (0, 10)
               for device in fleet.get(f"health?limit=10&offset={offset}")["devices"]]
    assert len(set(devices)) == fleet.get("health")["total"] == 15


@pytest.mark.parametrize("path, word", [
    ("overview?since=yesterday", "yesterday"), ("groups?cause=disk_staled", "disk_stalled"),
    ("bundles?limit=0", "limit"), ("reports?offset=-1", "offset"), ("health?state=ill", "cloned"),
    ("latencies?until=never", "never"), ("compare?baseline=1.0", "two different builds"),
    ("groups?kind=crush", "did you mean crash?"), ("groups?build=1.0&build=1.1", "twice"),
    *((f"{route}?biuld=1.1", "did you mean build?") for route in (
        "overview", "groups", "groups/1", "bundles", "reports", "latencies", "compare", "health")),
    ("devices?lable=x", "did you mean label?"), ("devices/1?label=x", "takes none"),
    ("overview?limit=1", "no parameter"), ("session?x", "takes none")])
def test_a_wrong_parameter_is_named(fleet, path, word):
    status, body = fleet.server.api("GET", path, fleet.viewer)
    assert status == 400 and word in body["error"]


def test_devices_are_found_by_state(fleet):
    for state, device in ("cloned", fleet.cloned), ("refusing", fleet.hostile), ("own_key", fleet.masked):
        found = fleet.get(f"health?state={state}")
        assert [each["id"] for each in found["devices"]] == [device] and found["states"][state] == 1
    assert fleet.get("health?build=1.1")["states"]["all"] == 6
    assert fleet.get("health?state=silent")["total"] == 0
    fleet.run_sql("UPDATE device_health SET checked_in_ns = 1 WHERE device = ?", fleet.old[1])
    assert [device["id"] for device in fleet.get("health?state=silent")["devices"]] == [fleet.old[1]]


def test_a_bundles_views_are_those_of_the_cli(fleet, tmp_path):
    path = fleet.bundle_path(fleet.hostile)
    view = {name: fleet.server.request("GET", f"/api/v1{path}/{name}", bearer(fleet.viewer)).body
            for name in ("download", "verdict", "timeline", "perfetto")}
    assert view["download"] == fleet.contents[path.rpartition("/")[2]]
    (tmp_path / "b.tar").write_bytes(view["download"])
    assert view["verdict"].decode() == run("jankbox", "show", "--json", tmp_path / "b.tar").stdout
    for name, file in ("timeline", "b.html"), ("perfetto", "b.pftrace"):
        run("jankbox", "export", tmp_path / "b.tar", "-o", tmp_path / file)
        assert view[name] == (tmp_path / file).read_bytes()
    of_another = path.replace(fleet.hostile, fleet.masked)
    assert fleet.server.request("GET", f"/api/v1{of_another}/download", bearer(fleet.viewer)).status == 404


def test_only_an_admin_fetches_replay_payloads(fleet):
    path = f"/api/v1{fleet.bundle_path(fleet.old[2])}"
    fleet.run_sql("UPDATE bundles SET has_payloads = 1 WHERE device = ?", fleet.old[2])
    for token, status in (fleet.viewer, 403), (fleet.admin, 200):
        for headers in bearer(token), log_in(fleet.server, token).header:
            assert fleet.server.request("GET", path + "/download", headers).status == status
    assert fleet.server.request("GET", path + "/perfetto", bearer(fleet.viewer)).status == 200


def test_a_bundle_that_cannot_be_drawn_is_explained_and_the_server_goes_on(live_server):
    fleet = Fleet(live_server)
    path = fleet.bundle_path(fleet.add_device("1.0", [stalled_frame()]))
    [stored] = live_server.data.glob("store/bundles/*/*")
    stored.write_bytes(stored.read_bytes()[:2000])
    for _ in range(5):
        status, body = live_server.api("GET", f"{path[1:]}/timeline", fleet.viewer)
        assert status == 422 and "jankbox export" in body["error"]
