"""CREATE TABLE and ALTER TABLE.

Dist keys, sort keys, unenforced keys and encodings become CHECK constraints that are always true. So
PostgreSQL keeps them with their columns through renames, drops and rollbacks, and database.sql can read them.
A `fixed_` constraint says that someone chose the key, or to have none, so that it is not AUTO.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from sync_assets.local.redshift.actions import Action, Steps
from sync_assets.local.redshift.expressions import rewrite
from sync_assets.local.redshift.tokens import Reader, Refusal, literal, render, split, unquote
from sync_assets.local.redshift.types import read_type

FIXED_SIZE_ENCODINGS = ("bytedict", "runlength", "text255", "text32k")
OTHER_ENCODINGS = ("raw", "zstd", "lzo", "az64", "delta", "delta32k", "mostly8", "mostly16", "mostly32")
# Redshift reserves these, and PostgreSQL would take them as bare column names.
RESERVED = frozenset({
    "aes128", "aes256", "backup", "credentials", "delta", "disable", "enable", "encode", "encrypt",
    "explicit", "identity", "ignore", "language", "minus", "new", "off", "offline", "oid", "old", "open",
    "partition", "percent", "permissions", "raw", "recover", "respect", "restore", "snapshot", "system",
    "tag", "timestamp", "top", "wallet", "without",
})  # fmt: skip
_TABLE_ROLES = ("distkey", "sortkey", "fixed_distkey", "fixed_sortkey", "interleaved")
_CONSTRAINTS = ("constraint", "primary", "unique", "foreign", "check")
_COLUMN_OPTIONS = (
    "not null", "null", "default", "encode", "collate", "distkey", "sortkey", "primary key", "unique",
    "references",
)  # fmt: skip


@dataclass
class _Column:
    name: str
    type: str
    clauses: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)

    @property
    def definition(self) -> str:
        return " ".join([self.name, self.type, *self.clauses])


def create_table(reader: Reader, temporary: bool) -> str:
    head = f"create {'temp ' if temporary else ''}table {reader.accept('if not exists')} {reader.name()}"
    elements = split(reader.group()) if reader.peek() == "(" else []
    roles = _table_attributes(reader)
    if reader.accept("as"):
        names = f"({', '.join(map(render, elements))})" if elements else ""
        return f"{head} {names} as {rewrite(reader.rest())}"
    reader.finish()
    definitions, types = [], {}
    for element in map(Reader, elements or [[]]):
        if element.accept("like"):
            definitions.append(f"like {render(element.rest())}")
        elif element.peek() in _CONSTRAINTS:
            roles.append(("key", _key_columns(element)))
        else:
            column = _column(element)
            definitions.append(column.definition)
            types[unquote(column.name)] = column.type
            roles += [(role, [column.name]) for role in column.roles]
    for role, columns in roles:
        for name in map(unquote, columns):
            if role in ("distkey", "sortkey") and types.get(name, "").startswith(("super", "bytea")):
                raise Refusal(f'cannot sort or distribute by column "{name}": it is SUPER or VARBYTE')
    marks = [_mark(*role) for role in roles]
    marks += [_mark(f"fixed_{role}", []) for role, _ in roles if role in ("distkey", "sortkey")]
    return f"{head} ({', '.join(definitions + marks)})"


def alter_table(reader: Reader) -> Action:
    table = reader.name()
    changes = [Reader(change) for change in split(reader.rest())]
    if all(change.accept("alter") and _is_layout(change) for change in changes):
        return _alter_layout(table, changes)
    if len(changes) > 1:
        raise Refusal("ALTER TABLE takes one change, such as one ADD COLUMN, per statement", "42601")
    change = Reader(changes[0].tokens)
    if change.peek() in ("rename", "owner"):
        return f"alter table {table} {render(change.rest())}"
    verb = change.expect("add", "drop", "alter")
    if verb == "add" and change.peek() in _CONSTRAINTS:
        return f"alter table {table} add {_mark('key', _key_columns(change))}"
    change.accept("column")
    if phrase := change.accept("if exists", "if not exists"):
        raise Refusal(f"Redshift does not support {verb.upper()} COLUMN {phrase.upper()}", "42601")
    if verb == "add":
        return _add_column(table, _column(change))
    name = change.take()
    if verb == "drop":
        drop = f"alter table {table} drop column {name} {render(change.rest())}"
        return Steps((_check("drop", table, name), drop))
    change.expect("type")
    new_type = read_type(change)
    change.finish()
    if not new_type.startswith("varchar"):
        raise Refusal(f"cannot alter column {name}: only a VARCHAR can be resized")
    check = _check("alter", table, name, new_type.removeprefix("varchar"))
    resize = f"alter table {table} alter column {name} type {new_type}"
    return Steps((check, resize), refused_in_transaction_as="ALTER TABLE ALTER COLUMN")


def _add_column(table: str, column: _Column) -> str:
    if set(column.roles) - {"encoding"}:
        raise Refusal("ALTER TABLE ADD COLUMN cannot add a key column")
    if column.clauses == ["not null"]:
        raise Refusal("ALTER TABLE ADD COLUMN defined as NOT NULL must have a non-null default expression")
    marks = "".join(f", add {_mark(role, [column.name])}" for role in column.roles)
    return f"alter table {table} add column {column.definition}{marks}"


def _is_layout(change: Reader) -> bool:
    return change.peek() in ("diststyle", "distkey", "sortkey", "compound")


def _alter_layout(table: str, changes: Sequence[Reader]) -> Steps:
    checks, clauses = [], []
    for change in changes:
        if auto := change.accept("diststyle auto", "sortkey auto"):
            # The key stays, as it does on a large table.
            change.finish()
            role = "distkey" if auto == "diststyle auto" else "sortkey"
            clauses.append(f"drop constraint if exists standin_fixed_{role}")
            continue
        if change.accept("diststyle even", "diststyle all"):
            role, columns = "distkey", []
        elif change.accept("diststyle key distkey", "distkey"):
            role, columns = "distkey", [change.take()]
        else:
            change.expect("compound sortkey", "sortkey")
            clauses.append("drop constraint if exists standin_interleaved")
            role, columns = "sortkey", [] if change.accept("none") else change.names()
        change.finish()
        checks += [_check("sort or distribute by", table, column) for column in columns]
        clauses += [f"drop constraint if exists standin_{name}" for name in (role, f"fixed_{role}")]
        clauses.append(f"add {_mark(f'fixed_{role}', [])} not valid")
        if columns:
            clauses.append(f"add {_mark(role, columns)} not valid")
    return Steps((*checks, f"alter table {table} {', '.join(clauses)}"))


def _table_attributes(reader: Reader) -> list[tuple[str, list[str]]]:
    roles: list[tuple[str, list[str]]] = []
    while reader.peek() not in ("", "as"):
        if reader.accept("diststyle"):
            if reader.expect("auto", "even", "key", "all") in ("even", "all"):
                roles.append(("fixed_distkey", []))
        elif reader.accept("distkey"):
            roles.append(("distkey", reader.names()))
            if len(roles[-1][1]) > 1:
                raise Refusal("DISTKEY takes one column", "42601")
        elif not reader.accept("backup yes", "backup no", "encode auto", "sortkey auto"):
            if reader.expect("compound sortkey", "interleaved sortkey", "sortkey") == "interleaved sortkey":
                roles.append(("interleaved", []))
            roles.append(("sortkey", reader.names()))
    return roles


def _column(reader: Reader) -> _Column:
    if reader.peek() in RESERVED:
        raise reader.syntax_error()
    column = _Column(reader.take(), read_type(reader))
    while reader.peek():
        match option := reader.expect(*_COLUMN_OPTIONS):
            case "not null" | "null":
                column.clauses.append(option)
            case "default":
                column.clauses.append(f"default {_default(reader)}")
            case "encode":
                if reader.expect(*FIXED_SIZE_ENCODINGS, *OTHER_ENCODINGS) in FIXED_SIZE_ENCODINGS:
                    column.roles.append("encoding")
            case "collate":
                if not column.type.startswith(("varchar", "char", "super")):
                    raise Refusal(f"column {column.name} is not text, so it takes no collation")
                if not reader.accept("case_sensitive", "cs"):
                    raise Refusal("the stand-in imitates only COLLATE CASE_SENSITIVE")
            case "distkey" | "sortkey":
                column.roles.append(option)
            case "references":
                reader.name()
                if reader.peek() == "(":
                    reader.group()
                column.roles.append("key")
            case _:
                column.roles.append("key")
                if option == "primary key":
                    column.clauses.append("not null")
    return column


def _default(reader: Reader) -> str:
    tokens = [] if reader.peek() == "(" else [reader.take()]
    while reader.peek() and not Reader(reader.tokens, reader.at).accept(*_COLUMN_OPTIONS):
        tokens += ["(", *reader.group(), ")"] if reader.peek() == "(" else [reader.take()]
    return rewrite(tokens)


def _key_columns(reader: Reader) -> list[str]:
    if reader.accept("constraint"):
        reader.take()
    reader.expect("primary key", "unique", "foreign key")
    return reader.names()


def _mark(role: str, columns: Sequence[str]) -> str:
    name = role if role in _TABLE_ROLES else f"{role}_{secrets.token_hex(4)}"
    mentions = "".join(f" or {column} is null" for column in columns)
    return f"constraint standin_{name} check (true{mentions})"


def _check(action: str, table: str, column: str, new_size: str = "null") -> str:
    return f"select standin_check('{action}', {literal(table)}, {literal(unquote(column))}, {new_size})"
