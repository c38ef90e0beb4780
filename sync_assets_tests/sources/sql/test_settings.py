"""A session's settings change no value's text, and we change no setting's effect on the user's SQL."""

from datetime import date

from sync_assets_tests.sources.sql.servers import POSTGRES, ids, read, through

NOON = "timestamptz '2020-06-01 12:00Z'"


def user_with(db, *settings):
    url = db.user()
    db.run(f"GRANT pg_read_all_data TO {db.schema}", *(f"ALTER USER {db.schema} SET {s}" for s in settings))
    return url


@through(POSTGRES)
def test_values_inside_other_values_have_one_text(db):
    db.run(
        "CREATE DOMAIN $.moment AS timestamptz",
        "CREATE TYPE $.event AS (at $.moment, price money)",
        f"""CREATE TABLE $.t AS SELECT ARRAY[{NOON}] AS list, tstzrange({NOON}, NULL) AS span,
        tstzmultirange(tstzrange({NOON}, NULL)) AS spans, ARRAY[ROW({NOON}, 1.5)::$.event] AS events,
        NULL::tstzrange AS nothing, '$.event'::regtype AS kind""",
        "CREATE VIEW $.v AS SELECT *, xmlelement(NAME b, 'a'::bytea) AS document FROM $.t",
    )
    settings = ("TimeZone = 'Asia/Kolkata'", f"search_path = {db.schema}", "quote_all_identifiers = on")
    source = db.source("$.v", url=user_with(db, *settings, "xmlbinary = hex"), key="span")
    assert read(source).to_pylist() == [
        {
            "list": '{"2020-06-01 12:00:00+00"}',
            "span": '["2020-06-01 12:00:00+00",)',
            "spans": '{["2020-06-01 12:00:00+00",)}',
            "events": '{"(\\"2020-06-01 12:00:00+00\\",$1.50)"}',
            "nothing": None,
            "kind": f"{db.schema}.event",
            "document": "<b>YQ==</b>",
            "_key_1": '["2020-06-01 12:00:00+00",)|',
        }
    ]


@through(POSTGRES)
def test_a_view_and_a_filter_keep_the_users_zone_and_order_of_dates(db):
    db.table("id int, at timestamptz", *(f"{i}, '2020-02-01 20:00Z'" for i in (1, 2)))
    db.run("CREATE VIEW $.v AS SELECT id, ARRAY[date_trunc('day', at)] AS midnight, at::date AS day FROM $.t")
    url = user_with(db, "TimeZone = 'Asia/Kolkata'", "DateStyle = 'SQL, DMY'")
    rows = read(db.source("$.v", url=url, where="day = '02/02/2020' AND day < '01/03/2020'"))
    assert rows["midnight"].to_pylist() == ['{"2020-02-01 18:30:00+00"}'] * 2
    assert rows["day"].to_pylist() == [date(2020, 2, 2)] * 2


@through(POSTGRES)
def test_no_setting_thins_out_the_rows(db):
    db.run("CREATE TABLE $.t AS SELECT n AS id, ARRAY[1] AS tags FROM generate_series(1, 2000) n")
    db.run("CREATE INDEX ON $.t USING gin (tags)")
    url = user_with(db, "gin_fuzzy_search_limit = 10", "enable_seqscan = off")
    assert len(ids(db.source(url=url, where="tags @> ARRAY[1]"))) == 2000
