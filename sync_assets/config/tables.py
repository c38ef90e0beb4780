"""The options of a table in sync.yaml."""

import re
import unicodedata
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import InitErrorDetails

from sync_assets.config.fields import Duration, Names, PlainName, Section, Share, problem
from sync_assets.model.manifest import Deletes, UnfitPolicy
from sync_assets.model.names import snake_case, split_table_name

MAX_SLICES = 64

FieldType = Literal["text", "integer", "float", "boolean", "date", "timestamp", "json"]


class Hold(Section):
    enabled: bool = True


class Table(Section):
    """What tables of every kind of source have."""

    target: PlainName | None = None
    schedule: Hold = Hold()
    min_interval: Duration = timedelta(0)
    max_lag: Duration | None = None
    distkey: str | None = None
    sortkey: Names = ()
    deletes: Deletes = "ignore"
    deletes_every: Duration = timedelta(days=1)
    max_drop: Share = 0.5
    on_schema_change: Literal["evolve", "fail"] = "evolve"
    # YAML reads the word null as None.
    unfit_values: Annotated[UnfitPolicy, BeforeValidator(lambda v: "null" if v is None else v)] = "fail"

    def target_name(self, listed_as: str) -> str:
        return self.target or default_target(listed_as)


def default_target(listed_as: str) -> str:
    name = ascii_name(" ".join(filter(None, split_table_name(listed_as))))
    if not re.fullmatch(r"[a-z0-9_]{1,120}", name):
        raise ValueError("this gives no name of up to 120 ASCII letters and digits. Name it with `target`")
    return name


def ascii_name(words: str) -> str:
    """snake_case without accents, since Dagster's op names are ASCII. Other scripts stay as they are."""
    return "".join(
        c for c in unicodedata.normalize("NFKD", snake_case(words)) if not unicodedata.combining(c)
    )


class NoCursor(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "no cursor. Set `cursor` here or under `defaults` to the column that is stamped on every "
            "change, or use `strategy: snapshot`"
        )


def _slices(given: object) -> object:
    count = len(given) if isinstance(given, list) and all(isinstance(c, str) for c in given) else given
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MAX_SLICES:
        raise ValueError(
            f"expected a number from 1 to {MAX_SLICES}, or a list of up to as many WHERE clauses"
        )
    return given


class SqlTable(Table):
    strategy: Literal["window", "snapshot"] = "window"
    key: Names = ()
    cursor: str | None = None
    columns: Names = ()
    exclude: Names = ()
    where: str | None = None
    overlap: Duration | None = None
    allow_row_security: bool = False
    allow_masking: bool = False
    slices: Annotated[int | tuple[str, ...], BeforeValidator(_slices)] = 1

    @classmethod
    def _problems(cls, given: dict[str, Any]) -> list[InitErrorDetails]:
        needs_cursor = given.get("strategy", "window") == "window"
        return [problem(NoCursor())] if needs_cursor and not given.get("cursor") else []


class OneRosterTable(Table):
    strategy: Literal["snapshot", "modified_since"] | None = None
    path: str | None = None
    """An endpoint that is not built in, from the server's root. `{parent}` stands for each parent's id."""
    collection: str | None = None
    """The built-in collection whose records `path` serves, where neither its end nor the name says so."""
    response_key: str | None = None
    parent: str | None = None
    paging: Literal["keyset", "offset", "none"] = "keyset"
    id_field: str = Field("sourcedId", min_length=1)
    fields: dict[str, FieldType] = {}
    """More columns for the clean table, or other types for built-in ones, by dotted path in the record."""
    page_size: int | None = Field(None, ge=2)

    def strategy_for(self, listed_as: str) -> Literal["snapshot", "modified_since"]:
        large = snake_case(listed_as) == "assessment_results"
        return self.strategy or ("modified_since" if large else "snapshot")
