"""sync.yaml as a whole, and each table with all that applies to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from sync_assets.config.fields import PlainName, Section, problem
from sync_assets.config.sources import OneRosterSourceConfig, SqlSourceConfig
from sync_assets.config.tables import OneRosterTable, SqlTable
from sync_assets.config.template import Template
from sync_assets.config.warehouse import WarehouseConfig
from sync_assets.errors import ConfigError
from sync_assets.model.names import columns_named, listed_names, spelled_alike, suggest
from sync_assets.model.window import floor

SourceConfig = SqlSourceConfig | OneRosterSourceConfig
ExecutorName = Literal["in_process", "multiprocess", "celery", "k8s", "ecs"]


class LandingConfig(Section):
    bucket: Template
    prefix: Template = Template("")
    region: Template | None = None


class Alerts(Section):
    webhook: Template


@dataclass(frozen=True)
class TableConfig:
    source_name: str
    name: str
    """The name in the target schema, the asset keys and the S3 prefix."""
    listed_as: str
    source: SourceConfig
    options: SqlTable | OneRosterTable

    def __str__(self) -> str:
        return f"{self.source_name}.{self.name}"

    @property
    def target_schema(self) -> str:
        return self.source.target_schema or self.source_name

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.name, f"{self.name}_raw") if self.source.type == "oneroster" else (self.name,)

    @property
    def strategy(self) -> Literal["window", "snapshot", "modified_since"]:
        options = self.options
        return options.strategy if isinstance(options, SqlTable) else options.strategy_for(self.listed_as)

    @property
    def hold(self) -> str | None:
        """Why nothing may be launched for this table unasked."""
        if not self.source.schedule.enabled:
            return f"source {self.source_name} is on hold: sync.yaml has schedule.enabled: false"
        if not self.options.schedule.enabled:
            return f"table {self} is on hold: sync.yaml has schedule.enabled: false"
        return None

    @property
    def max_lag(self) -> timedelta:
        if self.options.max_lag is not None:
            return self.options.max_lag
        usual = self.source.every + self.source.settle + self.options.min_interval
        return usual + max(2 * self.source.every, timedelta(minutes=15))

    def excludes(self, source_column_name: str, *, surely: bool = False) -> bool:
        """Whether the source's or the table's `exclude` may name this column.

        That can depend on the table's other columns: `name` means `Name` unless there is a `name` too, and
        `a, b` means `a` unless one is called so. With `surely`, only what holds for any such columns counts.
        """
        if not isinstance(self.source, SqlSourceConfig) or not isinstance(self.options, SqlTable):
            return False
        column = [source_column_name]
        if surely:
            everywhere = (name for name in self.source.exclude if "," not in name)
            return source_column_name in self.options.exclude or any(
                spelled_alike(n, column) for n in everywhere
            )
        names = listed_names(self.options.exclude, column)
        return bool(self.source.excluded(column)) or any(columns_named(name, column) for name in names)


def first_boundary(source: SourceConfig) -> datetime:
    return floor(source.start, source.every)


class Config(Section):
    landing: LandingConfig
    warehouse: WarehouseConfig
    sources: dict[PlainName, Annotated[SourceConfig, Field(discriminator="type")]]
    alerts: Alerts | None = None
    executor: ExecutorName = "in_process"
    executor_config: dict[str, Any] = {}

    @cached_property
    def tables(self) -> tuple[TableConfig, ...]:
        return tuple(
            TableConfig(source_name, options.target_name(listed_as), listed_as, source, options)
            for source_name, source in self.sources.items()
            for listed_as, options in source.tables.items()
        )

    @model_validator(mode="after")
    def _distinct_targets(self) -> Self:
        owners: dict[str, TableConfig] = {}
        problems = []
        for table in self.tables:
            for target in (f"{table.target_schema}.{name}" for name in table.targets):
                if (other := owners.setdefault(target, table)) is not table:
                    clash = f"this and {other.listed_as} both become {target}. Give one another `target`"
                    place = ("sources", table.source_name, table.source.type, "tables", table.listed_as)
                    problems.append(problem(ValueError(clash), *place))
        if problems:
            raise ValidationError.from_exception_data(type(self).__name__, problems, hide_input=True)
        return self

    def require_variables(self, tables: Sequence[TableConfig]) -> None:
        """Name every variable that these tables need and that is not set, before anything starts."""
        unset = []
        for section in (self.landing, self.warehouse, *{t.source_name: t.source for t in tables}.values()):
            unused = section.unused if isinstance(section, WarehouseConfig) else ()
            for name, value in section:
                try:
                    if isinstance(value, Template) and name not in unused:
                        value.get()
                except ConfigError as error:
                    unset.append(str(error))
        if unset:
            raise ConfigError("\n".join(unset))

    def select(self, patterns: Sequence[str]) -> list[TableConfig]:
        """The tables that `source` and `source.table` name; all for none."""
        wanted = {str(table) for pattern in patterns for table in self._named(pattern)}
        return [table for table in self.tables if not patterns or str(table) in wanted]

    def _named(self, pattern: str) -> list[TableConfig]:
        """One table's target may be another's listed name, so only the closest reading of the pattern counts."""
        for spell in (str, str.lower):
            wanted = spell(pattern)
            by_target = [t for t in self.tables if wanted in (t.source_name, str(t))]
            by_listing = (t for t in self.tables if wanted == spell(f"{t.source_name}.{t.listed_as}"))
            if found := by_target or list(by_listing):
                return found
        hint = suggest(pattern, [*self.sources, *map(str, self.tables)])
        raise ConfigError(
            f"sync.yaml lists no table under {pattern!r}.{hint} Select `source` or `source.table`; "
            f"the sources are: {', '.join(self.sources)}."
        )
