import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from sync_assets.errors import SyncError
from sync_assets.local.oneroster.wire import Reply
from sync_assets.model.mark import Span
from sync_assets.model.window import Window
from sync_assets.sources.oneroster.order import first_descent

NOON = datetime(2026, 9, 1, 12, tzinfo=UTC)
HOUR = Window(start=NOON, end=NOON + timedelta(hours=1))


def without_punctuation(id_):
    return "".join(filter(str.isalnum, id_.lower()))


def punctuation_last(id_):
    return [(not c.isalnum(), c) for c in id_.lower()]


def edited(edit):
    def after(request, reply):
        document = json.loads(reply.body)
        edit(request, document)
        return replace(reply, body=json.dumps(document).encode())

    return after


@pytest.mark.parametrize("count", [0, 1, 4, 5, 6, 9, 10, 23])
def test_any_number_of_records_is_read_once_each(api, count):
    assert api.numbered_users(count) == api.ids(page_size=5)


def test_every_request_has_the_same_window_and_offset_zero(api, server):
    server.put("users", *({"sourcedId": f"u{n}", "dateLastModified": NOON} for n in range(5)))

    api.read(window=HOUR, page_size=3)

    window = "dateLastModified>='2026-09-01T12:00:00.000Z' AND dateLastModified<'2026-09-01T13:00:00.000Z'"
    assert [r.query["filter"] for r in server.requests] == [
        window,
        f"{window} AND sourcedId>='u2'",
        f"{window} AND sourcedId>='u4'",
        f"{window} AND sourcedId>='u4'",
    ]
    assert {(r.query["sort"], r.query["offset"]) for r in server.requests} == {("sourcedId", "0")}
    assert (
        api.source().query(Span(window=HOUR)) == f"GET /ims/oneroster/rostering/v1p2/users/ filter={window}"
    )


@pytest.mark.parametrize("microseconds", [0, 1, 999, 1000, 1001])
def test_a_millisecond_stamp_is_in_exactly_one_of_two_adjacent_windows(api, server, microseconds):
    stamps = {f"u{n}": NOON + timedelta(milliseconds=n) for n in range(3)}
    server.put("users", *({"sourcedId": id_, "dateLastModified": at} for id_, at in stamps.items()))
    bound = NOON + timedelta(microseconds=microseconds)

    assert api.ids(window=Window(end=bound)) == [id_ for id_, at in stamps.items() if at < bound]
    assert api.ids(window=Window(start=bound)) == [id_ for id_, at in stamps.items() if at >= bound]


def test_ids_that_differ_in_case_across_a_boundary_are_all_kept(api):
    ids = api.users("a", "b", "cc", "CC", "Cc", "d", "e")

    assert api.ids(page_size=4) == ids
    assert [repeat["id"] for repeat in api.receipts()[1]["ignored"]] == ["cc", "CC"]


def test_a_boundary_row_that_changes_between_pages_is_kept_once_and_noted(api, server):
    ids = api.numbered_users(5)
    api.on_request(2, lambda: server.put("users", {"sourcedId": ids[2], "givenName": "New"}))

    assert api.ids(page_size=3) == ids
    assert api.receipts()[1]["ignored"] == [{"position": 0, "id": ids[2], "changed": True}]


def test_deletes_during_a_read_skip_no_other_row(api, server):
    ids = api.numbered_users(9)
    api.on_request(2, lambda: server.remove("users", *ids[:3]))

    assert api.ids(page_size=3) == ids


@pytest.mark.parametrize("totals", ["body", "header", "none"])
def test_250_records_behind_a_cap_of_100_are_250_rows(api, server, totals):
    server.max_limit, server.totals = 100, totals

    assert api.numbered_users(250) == api.ids()


def test_a_cap_is_passed_even_if_the_total_counts_only_the_page(api, server):
    server.max_limit = 100
    server.after = edited(lambda _, document: document.update(totalCount=len(document["users"])))

    assert api.numbered_users(250) == api.ids()


@pytest.mark.parametrize("drift", [-1_000, -3, 3, 1_000])
def test_a_drifting_total_is_evidence_only(api, server, drift):
    server.drift = lambda: drift

    assert api.numbered_users(20) == api.ids(page_size=6)
    assert api.receipts()[0]["total_count"] == max(0, 20 + drift)


@pytest.mark.parametrize("lying_at", [3, 1])
def test_a_short_last_page_whose_total_claims_more_fails(api, server, lying_at):
    api.numbered_users(7 if lying_at == 3 else 5)

    def lie(_, document):
        document["totalCount"] += len(document["users"]) == lying_at

    server.after = edited(lie)
    with pytest.raises(SyncError, match=f"incomplete.*record {lying_at}, but its totalCount claims"):
        api.read(page_size=5)


def test_an_empty_page_whose_total_claims_more_fails(api, server):
    server.before = lambda _: Reply(200, b'{"users":[]}', {"X-Total-Count": "7"})

    with pytest.raises(SyncError, match="totalCount claims 7"):
        api.read()


@pytest.mark.parametrize(("count", "request_number"), [(0, 2), (3, 2), (5, 3), (7, 3)])
def test_a_last_page_that_differs_once_is_asked_for_again(api, server, count, request_number):
    ids = api.numbered_users(count)
    api.on_request(request_number, lambda: server.put("users", {"sourcedId": "z", "dateLastModified": NOON}))

    assert api.ids(page_size=5) == [*ids, "z"]
    assert not any(receipt["refused"] for receipt in api.receipts())


def test_a_record_that_the_first_answer_lacked_is_read_wherever_it_sorts(api, server):
    ids = api.numbered_users(7)

    def lose_one(_, document):
        if len(server.requests) == 2:
            del document["users"][1]
            document["totalCount"] -= 1

    server.after = edited(lose_one)
    assert api.ids(page_size=5) == ids


@pytest.mark.parametrize("request_number", [2, 3, 4])
def test_a_total_that_claims_more_once_is_asked_for_again(api, server, request_number):
    ids = api.numbered_users(7)

    def lie(_, document):
        document["totalCount"] += len(server.requests) == request_number

    server.after = edited(lie)
    assert api.ids(page_size=5) == ids


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("paging", ["keyset", "offset"])
def test_a_last_page_that_differs_every_time_fails(api, server, count, paging):
    api.numbered_users(count)
    server.after = edited(lambda _, document: document.update(served=len(server.requests)))

    with pytest.raises(SyncError, match="did not give an identical response"):
        api.read(page_size=5, paging=paging)
    assert [r["purpose"] for r in api.receipts() if r["refused"]] == ["confirmation"]


def test_a_record_that_differs_every_time_under_one_stamp_fails(api, server):
    record = {"sourcedId": "a", "dateLastModified": NOON}
    server.before = lambda _: server.put("users", record | {"sms": len(server.requests)})

    with pytest.raises(SyncError, match="did not give an identical response"):
        api.read()


@pytest.mark.parametrize("paging", ["keyset", "offset"])
def test_a_last_record_that_is_stamped_again_before_every_request_is_read(api, server, paging):
    ids = api.numbered_users(3)

    def stamp_again(_):
        stamp = NOON + timedelta(seconds=len(server.requests))
        server.put("users", {"sourcedId": ids[-1], "dateLastModified": stamp})

    server.before = stamp_again
    assert api.ids(paging=paging) == ids


@pytest.mark.parametrize("totals", ["body", "none"])
@pytest.mark.parametrize("prefix", ["a", "z"])
def test_a_read_ends_though_a_record_is_added_before_every_request(api, server, totals, prefix):
    ids = api.numbered_users(25)
    server.totals = totals

    def add(_):
        assert len(server.requests) < 20
        api.users(f"{prefix}{len(server.requests):03}")

    server.before = add
    assert set(ids) <= set(api.ids(page_size=3_000))


def test_a_total_that_counts_a_record_added_just_after_each_page_does_not_fail_the_read(api, server):
    ids = api.numbered_users(5)

    def add_and_count(request, document):
        api.users(f"a{len(server.requests):03}")
        document["totalCount"] += "filter" not in request.query

    server.after = edited(add_and_count)
    assert set(ids) <= set(api.ids())


def test_a_full_page_of_one_id_in_several_cases_fails(api):
    api.users("a", "bb", "bB", "Bb", "BB", "c")

    with pytest.raises(SyncError, match="cannot advance past its boundary.*page_size"):
        api.read(page_size=3)


@pytest.mark.parametrize("totals", ["body", "none"])
@pytest.mark.parametrize("cap", [1, 2])
def test_a_cap_too_low_to_pass_a_boundary_fails(api, server, totals, cap):
    api.users("aa", "Aa", "AA", "b")
    server.max_limit, server.totals = cap, totals

    with pytest.raises(SyncError, match="incomplete"):
        api.read()


@pytest.mark.parametrize("id_", ["b'c", "b\\c", "b AND c", "b\ud800"])
def test_an_unquotable_cursor_fails_and_is_never_sent(api, server, id_):
    api.users("a", id_, "c")

    with pytest.raises(SyncError, match="apostrophe.*Change `page_size`"):
        api.read(page_size=2)
    assert len(server.requests) == 1


def test_an_apostrophe_in_an_id_that_no_cursor_needs_is_harmless(api):
    assert api.users("a'", "b", "c", "z'") == api.ids(page_size=3)


def test_reserved_url_characters_in_a_cursor_arrive_whole(api):
    assert api.users("a", "b&c=+ %#?/é", "c") == api.ids(page_size=2)


@pytest.mark.parametrize("stamp", [NOON - timedelta(milliseconds=1), HOUR.end, None])
def test_a_row_outside_the_window_fails(api, server, stamp):
    server.put("users", {"sourcedId": "in", "dateLastModified": NOON})
    server.put("users", {"sourcedId": "out", "dateLastModified": stamp})
    server.ignores_filter_on = {"dateLastModified"}

    with pytest.raises(SyncError, match="api.users, pages/000001.json.zst: record 'out' lies outside"):
        api.read(window=HOUR)


def test_a_server_that_ignores_the_cursor_fails(api, server):
    api.numbered_users(12)
    server.ignores_filter_on = {"sourcedId"}

    with pytest.raises(SyncError, match="ignored the filter"):
        api.read(page_size=5)


@pytest.mark.parametrize("totals", ["body", "none"])
@pytest.mark.parametrize(
    "arrival",
    ["c a b d e", "d e f a b c", "a c e b d f", "z-z z_z z.z a b"],
    ids=["within a page", "in sorted runs", "interleaved", "by punctuation"],
)
def test_a_server_that_ignores_the_sort_fails(api, server, arrival, totals):
    api.users(*arrival.split())
    server.ignores_sort, server.totals = True, totals

    with pytest.raises(SyncError, match="ignored the"):
        api.read(page_size=3)


def test_a_list_whose_end_is_deleted_after_it_was_read_is_not_taken_for_unsorted(api, server):
    ids = api.numbered_users(4)
    server.totals = "none"
    server.before = lambda r: server.remove("users", ids[-1]) if r.query["orderBy"] == "desc" else None

    assert api.ids() == ids


def test_a_server_that_goes_round_in_circles_fails(api, server):
    pages = [["é", "à"], ["ü", "ö"], ["ñ", "ç"]]

    def circle(_):
        users = [{"sourcedId": id_} for id_ in pages[len(server.requests) % 3]]
        return Reply(200, json.dumps({"users": users}).encode())

    server.before = circle
    with pytest.raises(SyncError, match="went back to"):
        api.read(page_size=2)


def test_one_id_on_two_different_records_of_a_page_fails(api, server):
    api.users("a")
    server.after = edited(lambda _, document: document["users"].append({"sourcedId": "a", "sms": "1"}))

    with pytest.raises(SyncError, match="two different records on one page have the id 'a'"):
        api.read()


@pytest.mark.parametrize(
    "pair", [("a_b", "a-b"), ("ab", "a-c"), ("a-", "a"), ("B", "a"), ("a", "B"), ("r9", "r10"), ("é", "f")]
)
def test_an_order_that_some_collation_has_is_accepted(pair):
    assert first_descent(pair) is None


@pytest.mark.parametrize("pair", [("b", "a"), ("b", "A"), ("ab", "a"), ("r10", "r09"), ("a", "1")])
def test_an_order_that_no_collation_has_is_noticed(pair):
    assert first_descent(pair) == pair


@pytest.mark.parametrize("seed", range(40))
def test_rows_that_stay_put_are_read_exactly_once_whatever_the_others_do(api, server, seed):
    rng = random.Random(seed)
    server.collation = rng.choice([str.lower, str, without_punctuation, punctuation_last])
    server.totals = rng.choice(["body", "header", "none"])
    server.max_limit = rng.choice([7, 3_000])
    server.drift = lambda: rng.randint(-2, 2)
    page_size = rng.randint(7, 12)
    stems = {"".join(rng.choices("ab01", k=rng.randint(1, 4))) for _ in range(30)}
    ids = sorted(
        {v for s in stems for v in (s, s.upper(), s.title(), f"{s[0]}-{s[1:]}", f"{s[0]}_{s[1:]}", f"{s} ")}
    )
    rng.shuffle(ids)
    stable, restless = ids[: len(ids) // 2], ids[len(ids) // 2 :]
    server.put("users", *({"sourcedId": id_, "dateLastModified": NOON} for id_ in stable + restless[::2]))

    def churn(request):
        if len(server.requests) > 1 and request.query == server.requests[-2].query:
            return
        for id_ in rng.sample(restless, 3):
            stamp = rng.choice([NOON, HOUR.end])
            server.put("users", {"sourcedId": id_, "dateLastModified": stamp, "sms": str(rng.random())})
            if rng.random() < 0.3:
                server.remove("users", id_)

    server.before = churn
    read = api.ids(window=HOUR, page_size=page_size)

    assert len(read) == len(set(read))
    assert set(stable) <= set(read) <= set(ids)


@pytest.mark.parametrize("seed", range(20))
def test_an_unsorted_server_never_gives_a_short_read(api, server, seed):
    rng = random.Random(seed)
    runs = [sorted(rng.sample(range(100), 4)) for _ in range(rng.randint(1, 3))]
    ids = api.users(*dict.fromkeys(f"u{n:02}" for run in runs for n in run))
    server.ignores_sort, server.totals = True, rng.choice(["body", "none"])

    try:
        outcome = sorted(api.ids(page_size=rng.randint(2, 5)))
    except SyncError as error:
        outcome = "incomplete" in str(error)
    assert outcome in (sorted(ids), True)
