"""The fields of every stored record, including those that no file of a fixture happens to have."""

from sync_assets.model.checkpoint import Checkpoint, FoldedManifest
from sync_assets.model.history import HistoryStart
from sync_assets.model.identity import Owner
from sync_assets.model.manifest import Entry, Manifest
from sync_assets.model.mark import TimeMark
from sync_assets.sources.oneroster.strategies.range import DaysMark
from sync_assets.sources.sql.id_mark import IdMark
from sync_assets.sources.sql.postgres.cdc.mark import FeedMark
from sync_assets.sources.sql.strategies.change_tracking import TrackingMark
from sync_assets.sources.sql.strategies.rowversion import RowversionMark
from sync_assets.sources.sql.tsql.cdc import CaptureMark
from sync_assets.sync.deferral import NotedPosition
from sync_assets.warehouse.position import Contents

_MARKS = (TimeMark, DaysMark, IdMark, FeedMark, RowversionMark, TrackingMark, CaptureMark)
_RECORDS = {
    "entry": Entry,
    "manifest": Manifest,
    "checkpoint": Checkpoint,
    "folded_manifest": FoldedManifest,
    "owner": Owner,
    "history_start": HistoryStart,
    "noted_position": NotedPosition,
    "position_contents": Contents,
    **{f"{mark.kind}_mark": mark for mark in _MARKS},
}


def stored_fields():
    """Lines such as `entry.rows: integer`, `entry.mode = delta` and `entry.rows is required`."""
    lines = set()
    for name, record in _RECORDS.items():
        schema = record.model_json_schema()
        lines.update(_lines(name, schema, schema.get("$defs", {})))
    return lines


def _lines(path, schema, shared):
    if "$ref" in schema:
        schema = shared[schema["$ref"].rpartition("/")[2]]
    if kind := schema.get("type"):
        yield f"{path}: {kind}"
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    yield from (f"{path}.{name} is required" for name in schema.get("required", ()))
    for name, field in schema.get("properties", {}).items():
        yield from _lines(f"{path}.{name}", field, shared)
    members = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", ())]
    for member in filter(lambda member: isinstance(member, dict), members):
        yield from _lines(f"{path}[]", member, shared)
    for choice in schema.get("anyOf", ()):
        yield from _lines(path, choice, shared)
