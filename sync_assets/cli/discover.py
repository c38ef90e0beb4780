"""sync-assets discover"""

import re
import sys
from typing import Any, NamedTuple

import click
import yaml

from sync_assets.config import load_config
from sync_assets.config.endpoint import DeclarationError, resolve
from sync_assets.config.fitting import fitting_options, own_targets
from sync_assets.config.sources import OneRosterSourceConfig, SqlSourceConfig
from sync_assets.config.tables import OneRosterTable
from sync_assets.config.template import escaped
from sync_assets.errors import ConfigError
from sync_assets.model.names import suggest


class _Line(NamedTuple):
    listed_as: str
    options: dict[str, Any]
    remarks: list[str]


class _Block(NamedTuple):
    tables: list[_Line]
    left_out: list[str]


@click.command()
@click.argument("source")
def discover(source: str) -> None:
    """Print a `tables:` block for all that a source holds, ready for sync.yaml."""
    config = load_config()
    if source not in config.sources:
        hint = suggest(source, config.sources) or f" The sources are: {', '.join(config.sources)}."
        raise ConfigError(f"sync.yaml has no source {source!r}.{hint}")
    settings = config.sources[source]
    block = _sql(source, settings) if isinstance(settings, SqlSourceConfig) else _oneroster(source, settings)
    targets = own_targets(config, source, [line.listed_as for line in block.tables])
    click.echo("tables:")
    for listed_as, options, remarks in block.tables:
        target = {"target": targets[listed_as]} if listed_as in targets else {}
        pairs = ", ".join(f"{key}: {_value(value)}" for key, value in (options | target).items())
        click.echo(f"  {_scalar(listed_as)}: {{{pairs}}}{_comment('; '.join(remarks))}")
    for reason in block.left_out:
        click.echo(_comment(f"left out: {reason}"))


def _sql(name: str, config: SqlSourceConfig) -> _Block:
    from sync_assets.sources.sql import discover as tables

    block, found = _Block([], []), tables(name, config)
    for table in found:
        if table.why_left_out:
            block.left_out.append(f"{table.listed_as}: {table.why_left_out}")
        elif not table.is_partition:
            why = table.why_not_incremental
            first = f"not incremental: {why}" if why else f"key: {', '.join(table.key)}"
            block.tables.append(_Line(table.listed_as, table.options, [first, *table.remarks]))
    if partitions := sum(table.is_partition for table in found):
        block.left_out.append(
            f"partitions and inheriting tables ({partitions:,}), whose parents return their rows"
        )
    return block


def _oneroster(name: str, config: OneRosterSourceConfig) -> _Block:
    from sync_assets.sources.oneroster import discover as collections

    block = _Block([], [])
    for collection in collections(name, config):
        listed_as, why = collection.listed_as, collection.why_not_incremental
        remarks = [] if collection.rows is None else [f"about {collection.rows:,} records"]
        if not why:
            try:
                block.tables.append(_Line(listed_as, _fitted(config, listed_as, "modified_since"), remarks))
                continue
            except DeclarationError as error:
                why = str(error)
        try:
            block.tables.append(
                _Line(listed_as, _fitted(config, listed_as, "snapshot"), [f"not incremental: {why}"])
            )
        except DeclarationError as error:
            block.left_out.append(f"{listed_as}: `defaults` does not fit it: {error}")
    return block


def _fitted(config: OneRosterSourceConfig, listed_as: str, strategy: str) -> dict[str, Any]:
    defaults = config.defaults or {}
    # These would turn a built-in collection into another endpoint.
    own = {"strategy": strategy} | {
        k: None for k in ("path", "parent", "collection", "response_key") if defaults.get(k)
    }
    options = OneRosterTable.model_validate(defaults | own)
    return own | fitting_options(options, resolve(listed_as, options, {}).schema)


def _value(value: str | int | list[str] | None) -> str:
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _scalar(escaped(value)) if isinstance(value, str) else str(value)


def _scalar(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.]*", text) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")


def _comment(text: str) -> str:
    words = "".join(c if c.isprintable() else " " for c in text).split()
    return f"  # {' '.join(words)}" if words else ""
