"""The patterns by which `discover` picks tables."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from sync_assets.errors import ConfigError
from sync_assets.model.names import split_table_name


def matching_tables(source_name: str, patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names that match any pattern; all of them if there is no pattern. Each pattern must match."""
    if not patterns:
        return list(names)
    matched: set[str] = set()
    for pattern in patterns:
        found = [name for name in names if _matches(name, pattern)]
        if not found:
            raise ConfigError(
                f"No table of source {source_name} that this user can see matches {pattern!r}."
                f"{_near_names(pattern, names)} Put a pattern in quotes, so that the shell leaves its * alone. "
                f"`sync-assets discover {source_name}` lists all that there is."
            )
        matched.update(found)
    return [name for name in names if name in matched]


def _matches(name: str, pattern: str) -> bool:
    if _glob(name, pattern):
        return True
    schema, table = split_table_name(name)
    try:
        wanted_schema, wanted_table = split_table_name(pattern)
    except ValueError:
        return False
    return _glob(table, wanted_table) and _glob(schema or "", wanted_schema or "*")


def _glob(text: str, pattern: str) -> bool:
    """Only * and ? are wildcards, since brackets are how SQL Server quotes a name."""
    return fnmatchcase(text.casefold(), pattern.casefold().replace("[", "[[]"))


def _near_names(pattern: str, names: Sequence[str]) -> str:
    meanings: dict[str, str] = {}
    for name in names:
        schema, table = split_table_name(name)
        meanings.setdefault(table.casefold(), name)
        if schema:
            meanings[f"{schema}.{table}".casefold()] = name
            meanings[f"{schema}.".casefold()] = f"{schema}.*"
    letters = re.sub(r'[*?\[\]"]', "", pattern.casefold())
    near = dict.fromkeys(meanings[close] for close in get_close_matches(letters, meanings))
    return f" Did you mean {' or '.join(near)}?" if near else ""
