"""sync-assets discover"""

import re
import sys

import click
import yaml

from sync_assets.config import load_config
from sync_assets.config.targets import own_targets
from sync_assets.errors import ConfigError
from sync_assets.model.names import suggest
from sync_assets.settings.template import escaped
from sync_assets.sources import propose_tables


@click.command()
@click.argument("source")
def discover(source: str) -> None:
    """Print a `tables:` block for all that a source holds, ready for sync.yaml."""
    config = load_config()
    if source not in config.sources:
        hint = suggest(source, config.sources) or f" The sources are: {', '.join(config.sources)}."
        raise ConfigError(f"sync.yaml has no source {source!r}.{hint}")
    block = propose_tables(source, config.sources[source])
    targets = own_targets(config, source, [line.listed_as for line in block.tables])
    click.echo("tables:")
    for listed_as, options, remarks in block.tables:
        target = {"target": targets[listed_as]} if listed_as in targets else {}
        pairs = ", ".join(f"{key}: {_value(value)}" for key, value in (options | target).items())
        click.echo(f"  {_scalar(listed_as)}: {{{pairs}}}{_comment('; '.join(remarks))}")
    for reason in block.left_out:
        click.echo(_comment(f"left out: {reason}"))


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
