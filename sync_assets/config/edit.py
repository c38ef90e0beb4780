"""Adding tables to sync.yaml, and changing nothing else in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sync_assets.config.files import read_text, replace_text
from sync_assets.config.insertion import with_tables
from sync_assets.config.load import load_text
from sync_assets.config.project import Config
from sync_assets.config.table_lines import Line, table_lines
from sync_assets.config.targets import own_targets
from sync_assets.errors import ConfigError
from sync_assets.settings import TableConfig
from sync_assets.sources.proposals import Proposal


class Added(NamedTuple):
    tables: list[TableConfig]
    lines: list[Line]


def add_tables(path: Path, source_name: str, proposals: Sequence[Proposal]) -> Added:
    """List more tables under a source. The file is replaced only by one that loads and differs by just those."""
    text = read_text(path)
    before = load_text(text, path)
    names = [proposal.listed_as for proposal in proposals]
    targets = own_targets(before, source_name, names, staying=before.source(source_name).tables)
    lines = table_lines(proposals, targets)
    to_paste = "\n".join(f"  {line}" for line in lines)
    by_hand = f"{path} was not changed. Add these under sources.{source_name}.tables yourself:\n{to_paste}"

    edited = with_tables(text, str(path), source_name, lines) or text
    try:
        after = load_text(edited, path)
    except ConfigError as error:
        raise ConfigError(f"With the new tables, the config would not load:\n{error}\n{by_hand}") from None
    added = [table for table in after.tables if table.source_name == source_name and table.listed_as in names]
    if len(added) != len(names) or _without(after, source_name, names) != _without(before, source_name, []):
        raise ConfigError(
            f"Source {source_name} shares its tables through a YAML anchor or merge, so adding to them would "
            f"change more than this source's list. {by_hand}"
        )
    replace_text(path, edited)
    return Added(added, lines)


def _without(config: Config, source_name: str, names: Sequence[str]) -> dict[str, object]:
    """All that the config says, but for these tables of one source."""
    source = config.sources[source_name]
    tables = {name: table for name, table in source.tables.items() if name not in names}
    sources = config.sources | {source_name: source.model_copy(update={"tables": tables})}
    return {key: getattr(config, key) for key in Config.model_fields} | {"sources": sources}
