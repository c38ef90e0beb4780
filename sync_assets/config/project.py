"""sync.yaml as a whole, and each table with all that applies to it."""

from collections.abc import Iterable, Sequence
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
from sync_assets.model.names import columns_named, listed_names, suggest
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

    def excludes(self, source_column_name: str, among: Iterable[str] = ()) -> bool:
        """Whether the source's or the table's `exclude` names this column.

        `among` gives the table's other columns. Without them, `exclude: [name]` counts for `Name` too, even
        where the table has both and only `name` is left out.
        """
        if not isinstance(self.source, SqlSourceConfig) or not isinstance(self.options, SqlTable):
            return False
        columns = {source_column_name, *among}
        if source_column_name in self.source.excluded(columns):
            return True
        names = listed_names(self.options.exclude, columns)
        return any(source_column_name in columns_named(name, columns) for name in names)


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
        names = [(t, {t.source_name, str(t), f"{t.source_name}.{t.listed_as}".lower()}) for t in self.tables]
        for pattern in patterns:
            if not any(pattern.lower() in known for _, known in names):
                hint = suggest(pattern, [*self.sources, *map(str, self.tables)])
                raise ConfigError(
                    f"sync.yaml lists no table under {pattern!r}.{hint} Select `source` or `source.table`; "
                    f"the sources are: {', '.join(self.sources)}."
                )
        wanted = {pattern.lower() for pattern in patterns}
        return [table for table, known in names if not wanted or wanted & known]
