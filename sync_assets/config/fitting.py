"""The options with which a table that sync.yaml lacks would fit into it."""

import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from sync_assets.config.project import Config
from sync_assets.config.tables import Table, ascii_name, default_target
from sync_assets.model.names import column_name, listed_names
from sync_assets.model.schema import TableSchema


def fitting_options(options: Table, schema: TableSchema) -> dict[str, Any]:
    """What a table must set because an option that it inherits needs a column or a key that it lacks."""
    known = {c.name for c in schema.columns}
    own: dict[str, Any] = {}
    if options.distkey and column_name(options.distkey) not in known:
        own["distkey"] = None
    sortkey = listed_names(options.sortkey, [c.source_name for c in schema.columns])
    if not known.issuperset(map(column_name, sortkey)):
        own["sortkey"] = [name for name in sortkey if column_name(name) in known]
    if options.deletes != "ignore" and not schema.key:
        own["deletes"] = "ignore"
    return own


def own_targets(config: Config, source_name: str, names: Iterable[str]) -> dict[str, str]:
    """A `target` for each of a source's tables whose name gives none, or one that is taken."""
    source = config.sources[source_name]
    schema = source.target_schema or source_name
    others = [t for t in config.tables if t.target_schema == schema and t.source_name != source_name]
    taken = {target for table in others for target in table.targets}
    suffixes = ("", "_raw") if source.type == "oneroster" else ("",)

    def claim(target: str) -> bool:
        wanted = {target + suffix for suffix in suffixes}
        free = taken.isdisjoint(wanted)
        if free:
            taken.update(wanted)
        return free

    usual = {name: _usual_target(name) for name in names}
    # A table that is being synced keeps its target, and with it its log.
    current: Mapping[str, str] = {name: own.target_name(name) for name, own in source.tables.items()}
    holders = {target: name.casefold() for name, target in current.items()}
    in_turn = sorted(
        usual, key=lambda n: (current.get(n) != usual[n], holders.get(usual[n] or "") != n.casefold())
    )
    targets = {name: target for name in in_turn if (target := usual[name]) and claim(target)}
    for name in in_turn:
        if name not in targets and name in current and claim(current[name]):
            targets[name] = current[name]
    for name in in_turn:
        if name not in targets:
            stem = (usual[name] or _made_up_target(name))[:115]
            targets[name] = next(t for n in count(1) if claim(t := stem if n == 1 else f"{stem}_{n}"))
    inherits_one = (source.defaults or {}).get("target")
    return {name: target for name, target in targets.items() if inherits_one or target != usual[name]}


def _usual_target(listed_as: str) -> str | None:
    try:
        return default_target(listed_as)
    except ValueError:
        return None


def _made_up_target(listed_as: str) -> str:
    """The checksum keeps it the same, whichever other tables there are."""
    words = "_".join(re.findall(r"[a-z0-9]+", ascii_name(listed_as)))[:100].rstrip("_")
    return f"{words or 'table'}_{zlib.crc32(listed_as.encode()):08x}"
