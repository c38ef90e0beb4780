"""The JSON Schema accepts what loads, and refuses a misspelt key or value."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from sync_assets.cli.main import cli
from sync_assets.config import load_config
from sync_assets.config.schema import schema_text
from sync_assets.config.starter import starter_config
from sync_assets.errors import ConfigError
from sync_assets.settings.strategy import StrategyTraits
from sync_assets.sources.sql.strategies import STRATEGIES

ROOT = Path(__file__).parents[2]
SHIPPED = (ROOT / "sync_assets/config/sync.schema.json").read_text(encoding="utf-8")
SCHEMA = json.loads(SHIPPED)

TYPICAL = """\
landing: {bucket: b, prefix: }
warehouse: {host: h, port: 5439, database: d, user: u, password: 1234, iam_role: default, timeout: 1h 30m}
alerts:
executor: multiprocess
executor_config: {max_concurrent: 2}
sources:
  shop:
    type: sql
    url: ${URL}
    timezone: America/Chicago
    start: "2026-09-01T10:30"
    every: 60 min
    settle: 0
    exclude: ssn, dob
    schedule:
      enabled: ${ON_FOR_TESTS}
    verify: {every: 1d, repair: "yes"}
    defaults: &usual {cursor: ModifiedDate, max_drop: 5%, deletes: mark}
    tables:
      Sales.Customer:
      Sales.Order: {<<: *usual, key: [a, 2024], slices: 4, where: null, unfit_values: null, max_drop: 0.1}
      Sales.Line: {strategy: snapshot, slices: [a < 1, a >= 1], overlap: , schedule: {enabled: false}}
  api:
    type: oneroster
    url: u
    token_url: t
    client_id: i
    client_secret: s
    start: 2026-09-01
    page_size: ${SIZE_FOR_TESTS}
    defaults:
    tables:
      users: {strategy: modified_since, paging: keyset, fields: {metadata.xp: integer}}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("ON_FOR_TESTS", "true")
    monkeypatch.setenv("SIZE_FOR_TESTS", "100")

    def write_and_load(text):
        (tmp_path / "sync.yaml").write_text(text)
        return load_config(tmp_path / "sync.yaml")

    return write_and_load


def complaint(text):
    return best_match(Draft202012Validator(SCHEMA).iter_errors(yaml.safe_load(text)))


def test_the_shipped_file_is_what_the_command_prints():
    Draft202012Validator.check_schema(SCHEMA)
    printed = CliRunner().invoke(cli, ["schema"]).output
    assert printed == SHIPPED, "Run: sync-assets schema > sync_assets/config/sync.schema.json"


def test_every_key_is_described():
    sections = {"sync.yaml": SCHEMA, **SCHEMA["$defs"]}
    keys = {(name, key): value for name, one in sections.items() for key, value in one["properties"].items()}
    assert ("SqlTable", "cursor") in keys
    assert [key for key, value in keys.items() if not value.get("description")] == []


def test_a_registered_strategy_is_offered(monkeypatch):
    monkeypatch.setitem(STRATEGIES, "novel", StrategyTraits("nowhere:Novel"))
    assert '"novel"' in schema_text()


@pytest.mark.parametrize(
    "text", [(ROOT / "sync.yaml").read_text(), starter_config(datetime.now(UTC)), TYPICAL], ids=range(3)
)
def test_what_loads_is_valid(load, text):
    load(text)
    assert complaint(text) is None


@pytest.mark.parametrize(
    ("old", "new", "at"),
    [
        ("landing:", "landng:", ""),
        ("database: d, ", "", "warehouse"),
        ("timezone:", "timzone:", "sources.shop"),
        ("type: sql", "type: mssql", "sources.shop.type"),
        ("  shop:", "  My-Shop:", "sources"),
        ("{cursor:", "{cursr:", "sources.shop.defaults"),
        ("deletes: mark", "deletes: drop", "sources.shop.defaults.deletes"),
        ("strategy: snapshot", "strategy: modified_since", "sources.shop.tables.Sales.Line.strategy"),
        ("settle: 0", "settle: 5", "sources.shop.settle"),
        ("enabled: false", "enabled: ", "sources.shop.tables.Sales.Line.schedule.enabled"),
        ("enabled: false", "enabled: maybe", "sources.shop.tables.Sales.Line.schedule.enabled"),
        ("start: 2026-09-01", "start: 01/09/2026", "sources.api.start"),
        ("paging: keyset", "cursor: c", "sources.api.tables.users"),
        ("xp: integer", "xp: int", "sources.api.tables.users.fields.metadata.xp"),
    ],
)
def test_a_mistake_is_marked_where_it_stands(load, old, new, at):
    text = TYPICAL.replace(old, new)
    with pytest.raises(ConfigError):
        load(text)
    errors = Draft202012Validator(SCHEMA).iter_errors(yaml.safe_load(text))
    assert at in [".".join(error.absolute_path) for error in errors]
