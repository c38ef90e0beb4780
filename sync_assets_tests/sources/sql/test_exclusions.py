"""Warnings about `exclude` lists that leave a column in."""

import logging

import pytest

from sync_assets.run import Run
from sync_assets.settings import TableConfig
from sync_assets.sources.opening import open_source
from sync_assets.sources.sql import exclusions
from sync_assets.sources.sql.postgres import Postgres
from sync_assets_tests.sources.sql.servers import source_config, through

BOTH = through(["postgresql+psycopg", "mssql+mssqlpython"])


def config_of(db, tables, **settings):
    listed = {f"{db.schema}.{name}": {"strategy": "snapshot", **own} for name, own in tables.items()}
    return source_config(db.url, tables=listed, **settings)


def findings(config, place=0):
    listed_as = list(config.tables)[place]
    with open_source(
        TableConfig("shop", "t", listed_as, config, config.tables[listed_as]), Run(logging.getLogger("test"))
    ) as source:
        return source.config_findings()


@pytest.fixture
def listings(monkeypatch):
    """One item for each time that the columns of every table are listed."""
    made, columns = [], Postgres.columns

    def counted(self, query, relation=None):
        made.extend([] if relation else [1])
        return columns(self, query, relation)

    monkeypatch.setattr(Postgres, "columns", counted)
    return made


@through(["postgresql+psycopg"])
@pytest.mark.parametrize(
    ("own", "settings", "warned"),
    [
        ({"exclude": "notes"}, {}, True),
        ({"exclude": []}, {}, True),
        ({"exclude": "notes, SSN"}, {}, False),
        ({"exclude": "notes", "columns": "id"}, {}, False),
        ({"exclude": "notes"}, {"exclude": "ssn"}, False),
        ({}, {}, False),
    ],
)
def test_a_list_that_replaces_the_default_is_reported_if_it_lets_a_column_in(db, own, settings, warned):
    db.table("id int, ssn int, notes int")
    found = findings(config_of(db, {"t": own}, defaults={"exclude": ["ssn"]}, **settings))
    assert [(f.detail.endswith("so it syncs ssn"), f.fatal) for f in found] == [(True, False)] * warned


@BOTH
@pytest.mark.parametrize("under_defaults", [False, True])
def test_a_name_must_match_a_column_of_some_listed_table(db, under_defaults):
    db.table("id int")
    db.table('id int, ssn int, dob int, "a, b" int', name="people")
    db.table("id int, salary int", name="unlisted")
    given = {"exclude": ["snn, DOB", "a, b", "salary"]}
    found = findings(
        config_of(db, {"t": {}, "people": {}}, **({"defaults": given} if under_defaults else given))
    )
    assert [(f.detail.split("names ")[1].split(",")[0], f.fatal) for f in found] == [
        ("snn", True),
        ("salary", True),
    ]
    assert found[0].fix.endswith("Did you mean ssn?")


@through(["postgresql+psycopg"])
def test_many_tables_do_not_each_list_the_catalog(db, listings, monkeypatch):
    monkeypatch.setattr(exclusions, "CHECKING_TABLES", 2)
    tables = {f"t{n}": {} for n in range(6)}
    for name in tables:
        db.table("id int, ssn int" if name == "t5" else "id int", name=name)

    shared = config_of(db, tables, exclude="ssn")
    assert [findings(shared, place) for place in range(6)] == [[]] * 6
    assert len(listings) == 1

    # As with a process for each table. The last one has the column that was meant.
    warned = [bool(findings(config_of(db, tables, exclude="snn"), place)) for place in range(6)]
    assert (warned, len(listings)) == ([True, True, False, False, False, True], 4)


def test_a_run_warns_and_doctor_fails_only_for_a_name_that_matches_nothing(world):
    world.source("ALTER TABLE items ADD ssn int")
    world.configure({"items": {"exclude": ["name"]}}, defaults={"cursor": "stamp", "exclude": ["ssn"]})
    world.sync(10)
    assert "so it syncs ssn. To leave a column out of every table" in world.lines.text(logging.WARNING)
    code, output = world.cli("doctor")
    assert (code, "replaces" in output) == (0, True), output

    world.configure({"items": {}}, defaults={"cursor": "stamp", "exclude": ["snn"]})
    world.sync(20)
    assert "names snn, which is a column of no table" in world.lines.text(logging.WARNING)
    code, output = world.cli("doctor")
    assert (code, "snn" in output) == (1, True), output


@through(["postgresql+psycopg"])
@pytest.mark.parametrize("typed", ["TaxId", "taxid", "[Tax ID]"])
def test_the_source_leaves_out_every_spelling_and_defaults_warn_of_another(db, typed):
    db.table("id int, tax_id int")
    config = config_of(db, {"t": {}}, exclude=[typed])
    assert (config.excluded(["id", "tax_id", "TAXID", "tax"]), findings(config)) == (["tax_id", "TAXID"], [])

    warning = findings(config_of(db, {"t": {}}, defaults={"exclude": [typed]}))[0]
    assert warning.detail == "`exclude` under `defaults` has another spelling, so it syncs tax_id"
