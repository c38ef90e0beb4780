import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from sync_assets.errors import ConfigError, SyncError, TransientError
from sync_assets.local.oneroster.wire import Reply, failure

STUDENTS = {"path": "/ims/oneroster/rostering/v1p2/classes/{parent}/students", "parent": "classes"}
APPLICATIONS = {"path": "/edubridge/applications/", "paging": "none", "fields": {"name": "text"}}
ASSIGNMENTS = {
    "path": "/powerpath/test-assignments/admin",
    "response_key": "testAssignments",
    "paging": "offset",
}


def enroll(server, classes):
    for class_id, students in classes.items():
        server.put("classes", {"sourcedId": class_id})
        for student in students:
            server.put("users", {"sourcedId": student})
            links = {"class": {"sourcedId": class_id}, "user": {"sourcedId": student}}
            server.put("enrollments", {"sourcedId": f"{class_id} {student}", "role": "student", **links})


def memberships(api, **options):
    rows = api.read("class_students", **STUDENTS, **options)
    return list(zip(rows["parent_sourced_id"].to_pylist(), rows["sourced_id"].to_pylist(), strict=True))


def assignments(server, count):
    ids = [f"t{n:03}" for n in range(count)]
    server.put("test_assignments", *({"sourcedId": id_} for id_ in ids))
    return ids


def test_a_fan_out_has_a_row_for_each_parent_and_child(api, server):
    classes = {"..": ["s1"], "a/b?": ["s1", "s2"], "c": [], "d": ["s1", "s2", "s3", "s4"], "D": ["s1"]}
    enroll(server, classes)
    api.settings["page_size"] = 3

    assert memberships(api) == [(c, student) for c, students in classes.items() for student in students]
    schema = api.source("class_students", **STUDENTS).describe()
    assert (schema.key, schema.match) == (("parent_sourced_id", "sourced_id"), ("_key_1", "_key_2"))
    assert schema.column("given_name").source_name == "givenName"


def test_a_class_lists_a_student_whose_enrollment_was_deleted(api, server):
    enroll(server, {"c": ["s"]})
    server.put("enrollments", server.records("enrollments")["c s"] | {"status": "tobedeleted"})

    assert memberships(api) == [("c", "s")]
    assert api.read("enrollments")["status"].to_pylist() == ["tobedeleted"]


@pytest.mark.parametrize("options", [{}, {"collection": "users"}])
@pytest.mark.parametrize(
    ("route", "pairs"),
    [("agents", [("kid", "mum"), ("kid", "dad")]), ("agentFor", [("dad", "kid"), ("mum", "kid")])],
)
def test_a_users_agents_are_read_in_one_request(api, server, route, pairs, options):
    api.users("mum", "dad")
    server.put("users", {"sourcedId": "kid", "agents": [{"sourcedId": "mum"}, {"sourcedId": "dad"}]})
    path = f"/ims/oneroster/rostering/v1p2/users/{{parent}}/{route}"

    rows = api.read("family", path=path, parent="users", **options).to_pylist()

    assert [(row["parent_sourced_id"], row["sourced_id"]) for row in rows] == pairs
    assert [request.query for request in server.requests if route in request.path] == [{}] * 3


@pytest.mark.parametrize(
    ("fields", "value"),
    [({}, "c"), ({"course.sourcedId": "text"}, "c"), ({"courseSourcedId": "text"}, "own")],
)
def test_an_enrollment_has_its_course_unless_a_declared_field_has_that_column(api, server, fields, value):
    server.put("enrollments", {"sourcedId": "e", "course": {"sourcedId": "c"}, "courseSourcedId": "own"})

    assert api.read("enrollments", fields=fields)["course_sourced_id"].to_pylist() == [value]


def test_a_fault_in_the_list_of_parents_says_whose_settings_to_change(api, server):
    enroll(server, {"c2": [], "c1": []})
    server.ignores_sort = True

    with pytest.raises(SyncError, match="settings are those of the `parent`.*ignored the sort"):
        memberships(api)


def test_a_fan_out_over_no_parents_is_empty(api):
    assert memberships(api) == []


@pytest.mark.parametrize("softly", [False, True])
def test_a_parent_deleted_during_the_read_has_no_children(api, server, softly):
    enroll(server, {"c1": ["s1"], "c2": ["s2"]})
    parents_read = threading.Event()

    def delete(request):
        if request.query.get("filter") == "sourcedId>='c2'":
            parents_read.set()
        if "/c1/" not in request.path:
            return None
        parents_read.wait()
        if softly:
            server.put("classes", {"sourcedId": "c1", "status": "tobedeleted"})
        else:
            server.remove("classes", "c1")
        return failure(404, "No such class")

    server.before = delete
    assert memberships(api) == [("c2", "s2")]


def test_a_404_for_a_parent_that_exists_fails(api, server):
    enroll(server, {"c1": ["s1"]})
    server.before = lambda request: failure(404, "No") if "students" in request.path else None

    with pytest.raises(SyncError, match="classes/c1/students.*HTTP 404.*`path`"):
        memberships(api)


def test_one_failing_parent_fails_the_read(api, server):
    enroll(server, {f"c{n}": ["s1"] for n in range(9)})
    server.before = lambda request: Reply(200, b"{}") if "/c5/" in request.path else None

    with pytest.raises(SyncError, match="pages/000006/000001.json.zst.*not the expected JSON"):
        memberships(api)


def test_a_fan_out_of_records_that_have_a_parent_of_their_own_keeps_both(api):
    path = "/ims/oneroster/rostering/v1p2/schools/{parent}/terms"
    schema = api.source("school_terms", path=path, parent="schools").describe()

    assert schema.column("own_parent_sourced_id").source_name == "parent.sourcedId"


def test_an_unpaged_endpoint_is_one_request(api, server):
    server.fill_demo(datetime.now(UTC))

    rows = api.read("applications", **APPLICATIONS)

    assert rows.column_names == ["sourced_id", "name", "_key_1", "record", "_page"]
    assert rows["name"].to_pylist() == [r["name"] for r in server.records("applications").values()]
    assert [request.query for request in server.requests] == [{}]


def test_an_endpoint_that_pages_after_all_fails_as_unpaged(api, server):
    assignments(server, 150)

    with pytest.raises(SyncError, match="incomplete.*claims 150. Set `paging: offset`"):
        api.read("tests", **ASSIGNMENTS | {"paging": "none"})


def test_another_field_can_be_the_id(api, server):
    server.before = lambda _: Reply(200, b'{"things":[{"id":7},{"id":123456789012345678901234567890}]}')

    ids = api.ids("things", path="/things", paging="none", id_field="id")

    assert ids == ["7", "123456789012345678901234567890"]


@pytest.mark.parametrize("totals", ["body", "none"])
@pytest.mark.parametrize(("count", "cap"), [(0, 100), (1, 100), (3, 1), (100, 100), (250, 100)])
def test_offset_paging_reads_everything_behind_a_cap(api, server, count, cap, totals):
    server.max_limit, server.totals = cap, totals

    assert assignments(server, count) == api.ids("tests", **ASSIGNMENTS)


def test_offset_paging_rides_out_a_small_shift(api, server):
    ids = assignments(server, 120)
    api.on_request(2, lambda: server.remove("test_assignments", *ids[:3]))

    assert api.ids("tests", **ASSIGNMENTS, page_size=50) == ids


def test_offset_paging_asks_again_when_the_end_of_the_list_changes(api, server):
    ids = assignments(server, 9)
    api.on_request(3, lambda: server.put("test_assignments", {"sourcedId": "z"}))

    assert api.ids("tests", **ASSIGNMENTS) == [*ids, "z"]


def test_offset_paging_fails_on_a_shift_that_could_hide_a_row(api, server):
    ids = assignments(server, 120)
    api.on_request(2, lambda: server.remove("test_assignments", *ids[:6]))

    with pytest.raises(TransientError, match="moved during the read"):
        api.read("tests", **ASSIGNMENTS, page_size=50)


def test_a_server_that_ignores_the_offset_fails(api, server):
    assignments(server, 9)
    server.before = lambda request: request.query.update(offset="0")

    with pytest.raises(SyncError, match="repeats an earlier one"):
        api.read("tests", **ASSIGNMENTS, page_size=4)


def test_offset_paging_fails_if_the_total_claims_more_at_the_end(api, server):
    assignments(server, 9)
    server.after = lambda _, reply: replace(reply, headers={"X-Total-Count": "10"})

    with pytest.raises(SyncError, match="ends at record 9, but its totalCount claims 10"):
        api.read("tests", **ASSIGNMENTS)


@pytest.mark.parametrize(
    ("name", "options", "place", "problem"),
    [
        ("usres", {}, "usres", "not a built-in collection. Did you mean users?"),
        ("x", {"path": "/x", "collection": "clases"}, "x.collection", "Did you mean classes?"),
        ("x", {"path": "x"}, "x.path", "a path from the server's root"),
        ("x", {"path": "/x/{id}", "parent": "classes"}, "x.path", "no placeholder but {parent}"),
        ("x", {"path": "/x?limit=5"}, "x.path", "paging sets `limit` itself"),
        ("x", {"path": "/x", "parent": "classes"}, "x.path", "a fan-out needs {parent}"),
        ("x", {"parent": "classes"}, "x", "a fan-out needs a `path`"),
        ("x", {"path": "/x/{parent}"}, "x.path", "needs `parent`"),
        ("x", STUDENTS | {"parent": "clases"}, "x.parent", "Did you mean classes?"),
        ("x", STUDENTS | {"parent": "x"}, "x.parent", "is a fan-out itself"),
        ("x", STUDENTS | {"strategy": "modified_since"}, "x.strategy", "would miss it"),
        ("x", APPLICATIONS | {"strategy": "modified_since"}, "x.strategy", "needs dateLastModified"),
        ("assessment_results", {"paging": "offset"}, "assessment_results.strategy", "`paging: keyset`"),
        ("users", {"fields": {"record": "text"}}, "users.fields.record", "reserved"),
        ("users", {"fields": {"given_name": "text"}}, "users.fields.given_name", "this and givenName both"),
        ("users", {"fields": {"sourcedId": "integer"}}, "users.fields.sourcedId", "both become"),
        ("users", {"fields": {"dateLastModified": "text"}}, "users.fields.dateLastModified", "the cursor"),
        ("users", {"fields": {"a..b": "text"}}, "users.fields.a..b", "a dotted path"),
        ("users", {"fields": {"$": "text"}}, "users.fields.$", "no column name"),
    ],
)
def test_a_wrong_declaration_is_refused_on_loading_with_its_place(api, name, options, place, problem):
    with pytest.raises(ConfigError, match=r"sync.yaml, line \d+") as raised:
        api.config({name: options})

    assert f": sources.api.tables.{place}: " in str(raised.value)
    assert problem in str(raised.value)
