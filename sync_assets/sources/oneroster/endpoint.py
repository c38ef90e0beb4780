"""A OneRoster table's declaration, resolved to the endpoint that it reads and the columns that it has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sync_assets.model.names import MAX_NAME_BYTES, column_name, snake_case, suggest
from sync_assets.model.schema import Column, TableSchema, Type, comparison_key_name
from sync_assets.sources.oneroster import collections
from sync_assets.sources.oneroster.collections import (
    COLLECTIONS,
    COMMON,
    ID,
    ROOT,
    STAMP_FIELD,
    UNPAGED_ROUTES,
    Collection,
)
from sync_assets.sources.oneroster.table import FieldType, OneRosterTable

PARENT = "{parent}"
RECORD = Column(name="record", type=collections.JSON, raw=True)
PAGE = Column(name="_page", type=Type(kind="text", length=256), raw=True)

_COMPARISON_KEY = Type(kind="text", length=(ID.length or 0) + 1)
_TYPES: dict[FieldType, Type] = {
    "text": collections.PROSE,
    "integer": collections.INTEGER,
    "float": collections.FLOAT,
    "boolean": collections.BOOLEAN,
    "date": collections.DATE,
    "timestamp": collections.TIMESTAMP,
    "json": collections.JSON,
}


@dataclass(frozen=True)
class Endpoint:
    path: str
    response_keys: tuple[str, ...]
    """The names that the array of records may have."""
    paging: Literal["keyset", "offset", "none"]
    id_field: str
    page_size: int | None
    schema: TableSchema
    parent: "Endpoint | None"
    late_columns: tuple[str, ...]
    """Built-in columns that a table from an earlier release lacks."""


class DeclarationError(ValueError):
    def __init__(self, problem: str, *place: str) -> None:
        super().__init__(problem)
        self.place = place


def resolve(listed_as: str, table: OneRosterTable, siblings: Mapping[str, OneRosterTable]) -> Endpoint:
    collection = _collection(listed_as, table)
    path = table.path or (collection.path if collection else "")
    _check_path(path, table)
    keys = collection.response_keys if collection else (_camel_case(_last_segment(path)),)
    if ROOT in path and (key := UNPAGED_ROUTES.get(_last_segment(path))):
        keys = tuple(dict.fromkeys((key, *keys)))
        if "paging" not in table.model_fields_set:
            table = table.model_copy(update={"paging": "none"})
    schema = _schema(table, collection, standard=bool(collection) or ROOT in path)
    late = set(collection.late_fields if collection else ()) - set(table.fields)
    if table.strategy_for(listed_as) == "modified_since":
        _check_incremental(table, collection, schema)
    return Endpoint(
        path=path,
        response_keys=(table.response_key,) if table.response_key else keys,
        paging=table.paging,
        id_field=table.id_field,
        page_size=table.page_size,
        schema=schema,
        parent=_parent(table.parent, siblings) if table.parent else None,
        late_columns=tuple(column.name for column in schema.columns if column.source_name in late),
    )


def _collection(listed_as: str, table: OneRosterTable) -> Collection | None:
    if table.collection:
        if found := COLLECTIONS.get(snake_case(table.collection)):
            return found
        raise DeclarationError(f"not a built-in collection.{_hint(table.collection)}", "collection")
    if table.path:
        served = COLLECTIONS.get(snake_case(_last_segment(table.path))) if ROOT in table.path else None
        return served or COLLECTIONS.get(snake_case(listed_as))
    if found := COLLECTIONS.get(snake_case(listed_as)):
        return found
    if table.parent:
        raise DeclarationError(f"a fan-out needs a `path` with {PARENT} where each parent's id goes")
    raise DeclarationError(f"not a built-in collection.{_hint(listed_as)} Any other endpoint needs a `path`")


def _hint(name: str) -> str:
    return suggest(snake_case(name), COLLECTIONS) or f" Those are: {', '.join(COLLECTIONS)}."


def _last_segment(path: str) -> str:
    segments = [s for s in path.partition("?")[0].split("/") if s and s != PARENT]
    return segments[-1] if segments else ""


def _camel_case(segment: str) -> str:
    return re.sub(r"-(\w)", lambda found: found[1].upper(), segment)


def _check_path(path: str, table: OneRosterTable) -> None:
    if not re.fullmatch(r"/(?!/)[^\s#{}]+", path.replace(PARENT, "x")) or not path.isprintable():
        raise DeclarationError(
            "expected a path from the server's root, such as /edubridge/applications/, "
            f"with no blanks and no placeholder but {PARENT}",
            "path",
        )
    if table.paging != "none" and (own := re.search(r"[?&](limit|offset|sort|orderBy|filter)=", path)):
        raise DeclarationError(f"paging sets `{own[1]}` itself. Take it out of the path", "path")
    if table.parent and PARENT not in path:
        raise DeclarationError(f"a fan-out needs {PARENT} in its `path`, where each parent's id goes", "path")
    if PARENT in path and not table.parent:
        raise DeclarationError(f"{PARENT} needs `parent`: the collection whose ids go there", "path")


def _parent(name: str, siblings: Mapping[str, OneRosterTable]) -> Endpoint:
    table = siblings.get(name)
    if table is None and snake_case(name) not in COLLECTIONS:
        hint = suggest(name, [*COLLECTIONS, *siblings])
        raise DeclarationError(f"neither a built-in collection nor a table of this source.{hint}", "parent")
    if table and table.parent:
        raise DeclarationError(f"{name} is a fan-out itself. Name a table that has no parent", "parent")
    try:
        return resolve(name, table or OneRosterTable(), {})
    except DeclarationError:
        raise DeclarationError(f"the declaration of {name} is wrong. Correct that first", "parent") from None


def _schema(table: OneRosterTable, collection: Collection | None, standard: bool) -> TableSchema:
    key = [Column(name="sourced_id", type=ID, source_name=table.id_field)]
    if table.parent:
        key.insert(0, Column(name="parent_sourced_id", type=ID, source_name=PARENT))
    built_in = {**(COMMON if standard else {}), **(collection.fields if collection else {})}
    declared = {path: _TYPES[kind] for path, kind in table.fields.items()}
    if declared.get(STAMP_FIELD, collections.TIMESTAMP) != collections.TIMESTAMP and standard:
        raise DeclarationError("this is the cursor, so it must be a timestamp", "fields", STAMP_FIELD)
    for path in collection.late_fields if collection else ():
        if column_name(path) in map(column_name, declared):
            del built_in[path]

    columns = {column.name: column for column in key}
    for path, type_ in (built_in | declared).items():
        name = column_name(path)
        if table.parent and path == "parent.sourcedId":
            name = f"own_{name}"
        _check_column(path, name, columns)
        columns[name] = Column(name=name, type=type_, source_name=path)

    comparison_keys = [Column(name=comparison_key_name(i), type=_COMPARISON_KEY) for i in range(len(key))]
    stamp = columns.get(snake_case(STAMP_FIELD))
    stamped = stamp and stamp.source_name == STAMP_FIELD and stamp.type == collections.TIMESTAMP
    return TableSchema(
        columns=(*columns.values(), *comparison_keys, RECORD, PAGE),
        key=tuple(column.name for column in key),
        match=tuple(comparison_key.name for comparison_key in comparison_keys),
        cursor=snake_case(STAMP_FIELD) if stamped else None,
    )


def _check_column(path: str, name: str, taken: Mapping[str, Column]) -> None:
    if not all(path.split(".")):
        problem = "expected a field's name, or a dotted path such as metadata.subject"
    elif not name or len(name.encode()) > MAX_NAME_BYTES:
        problem = f"this gives no column name of 1 to {MAX_NAME_BYTES} bytes. Read it from the raw table"
    elif name == RECORD.name:
        problem = f"the column name {name} is reserved for the record's JSON. Read it from the raw table"
    elif name in taken:
        problem = f"this and {taken[name].source_name} both become the column {name}. Leave this one out"
    else:
        return
    raise DeclarationError(problem, "fields", path)


def _check_incremental(table: OneRosterTable, collection: Collection | None, schema: TableSchema) -> None:
    owned = not collection or collection.service == "gradebook" or collection.name == "enrollments"
    if not schema.cursor:
        problem = (
            f"modified_since needs {STAMP_FIELD}, which this endpoint does not have. Use `strategy: "
            f"snapshot`; or, if the server does filter by it, add `{STAMP_FIELD}: timestamp` to `fields`"
        )
    elif table.paging != "keyset":
        problem = "modified_since needs `paging: keyset`. Use `strategy: snapshot` for this endpoint"
    elif table.parent and not owned:
        problem = (
            f"joining a parent does not change a record's {STAMP_FIELD}, so modified_since would miss it. "
            "Use `strategy: snapshot`"
        )
    else:
        return
    raise DeclarationError(problem, "strategy")
