"""The options of a source in sync.yaml."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any, ClassVar, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_core import InitErrorDetails

from sync_assets.config.endpoint import DeclarationError, resolve
from sync_assets.config.fields import (
    EMPTY,
    Cadence,
    Duration,
    Instant,
    Names,
    PlainName,
    Section,
    Zone,
    overlay,
    problem,
    problems_of,
)
from sync_assets.config.tables import Hold, OneRosterTable, SqlTable, Table, default_target
from sync_assets.config.template import Template
from sync_assets.model.names import listed_names, spelled_alike

MAX_INHERITED_CHARACTERS = 20_000_000


class Schedule(Hold):
    max_runtime: Duration = timedelta(hours=2)


class Verify(Section):
    every: Cadence | None = None
    repair: bool = False


class Source(Section):
    """What every kind of source has."""

    table_type: ClassVar[type[Table]]

    url: Template
    target_schema: PlainName | None = None
    start: Instant
    every: Cadence = timedelta(hours=1)
    settle: Duration = timedelta(minutes=1)
    schedule: Schedule = Schedule()
    verify: Verify = Verify()
    defaults: dict[str, Any] | None = None

    def default_names(self, key: str) -> tuple[str, ...]:
        """The list of columns that `defaults` gives for a key."""
        given = (self.defaults or {}).get(key) or ()
        return (given,) if isinstance(given, str) else tuple(given)

    @classmethod
    def _prepared(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults, tables = given.get("defaults"), given.get("tables") or {}
        if not isinstance(tables, dict):
            return given
        if not isinstance(defaults, dict):
            return {**given, "tables": {str(name): own for name, own in tables.items()}}
        if len(tables) * len(repr(defaults)) > MAX_INHERITED_CHARACTERS:
            raise ValueError("`defaults` is too large for so many tables. Move its long values to the tables")
        known = cls.table_type.model_fields
        defaults = {key: value for key, value in defaults.items() if value is not EMPTY or key not in known}
        inherited = {key: value for key, value in defaults.items() if key in known}
        tables = {
            str(name): overlay(inherited, own or {}) if own is None or isinstance(own, dict) else own
            for name, own in tables.items()
        }
        return {**given, "defaults": defaults, "tables": tables}

    @classmethod
    def _problems(cls, given: dict[str, Any]) -> list[InitErrorDetails]:
        problems = []
        defaults, tables = given.get("defaults"), given.get("tables")
        try:
            cls.table_type.model_validate(defaults if isinstance(defaults, dict) else {})
        except ValidationError as error:
            # What `defaults` lacks as a whole, such as a cursor, each table may give.
            problems += [found for found in problems_of(error, "defaults") if found["loc"] != ("defaults",)]
        for name, own in tables.items() if isinstance(tables, dict) else ():
            if not isinstance(own, dict) or own.get("target") in (None, EMPTY):
                try:
                    default_target(name)
                except ValueError as error:
                    problems.append(problem(error, "tables", name))
        return problems


class SqlSourceConfig(Source):
    table_type = SqlTable

    type: Literal["sql"]
    timezone: Zone
    server_timezone: Zone | None = None
    """The zone of the server's own clock, where that is not the zone of the cursors."""
    max_clock_skew: Duration = timedelta(minutes=5)
    connect_timeout: Duration = timedelta(seconds=30)
    query_timeout: Duration = timedelta(hours=1)
    """How long the server may stay silent. It does not bound a read that keeps delivering rows."""
    exclude: Names = ()
    """Left out of every table that has them, whatever the table says."""
    tables: dict[str, SqlTable] = {}

    def excluded(self, columns: Collection[str]) -> list[str]:
        """Those of a table's columns that the source's own `exclude` names, in any of their spellings."""
        named = {c for name in listed_names(self.exclude, columns) for c in spelled_alike(name, columns)}
        return [column for column in columns if column in named]


class OneRosterSourceConfig(Source):
    table_type = OneRosterTable

    type: Literal["oneroster"]
    token_url: Template
    client_id: Template
    client_secret: Template
    scope: str | None = None
    page_size: int = Field(3_000, ge=2)
    timeout: Duration = Field(timedelta(minutes=2), gt=timedelta(0))
    retries: int = Field(6, ge=0, le=20)
    max_retry_wait: Duration = timedelta(minutes=5)
    concurrency: int = Field(4, ge=1, le=10)
    """How many parents of a fan-out are read at once."""
    tables: dict[str, OneRosterTable] = {}

    @field_validator("tables")
    @classmethod
    def _resolvable(cls, tables: dict[str, OneRosterTable]) -> dict[str, OneRosterTable]:
        problems: list[InitErrorDetails] = []
        for name, table in tables.items():
            try:
                resolve(name, table, tables)
            except DeclarationError as error:
                problems.append(problem(error, name, *error.place))
        if problems:
            raise ValidationError.from_exception_data(cls.__name__, problems)
        return tables
