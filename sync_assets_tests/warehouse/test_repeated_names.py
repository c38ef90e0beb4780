"""JSON_PARSE refuses a repeated field name, and landed files are never rewritten."""

import pyarrow as pa
import pyarrow.parquet as pq

from sync_assets.local.oneroster.server import OneRosterServer
from sync_assets.sync.publish import publish


class Unchecked(pq.ParquetWriter):
    """Lands a record as the release that wrote format 1 could."""

    def write_table(self, table):
        place = table.schema.get_field_index("record")
        repeats = pa.array([b'{"a": 1, "a": 2}'])
        super().write_table(table.set_column(place, table.schema.field(place), repeats))


def test_a_landed_record_that_repeats_a_name_is_published_with_its_last_value(any_warehouse, monkeypatch):
    world = any_warehouse
    with OneRosterServer("id", "s3cret") as server, monkeypatch.context() as patch:
        server.fill("assessmentResults", 1)
        world.use_api(server, {"assessment_results": {}})
        patch.setattr(pq, "ParquetWriter", Unchecked)
        entry = world.extract(10, "assessment_results", full=True)

    publish(*world.parts("assessment_results"), entry)

    [(record,)] = world.query("SELECT JSON_SERIALIZE(record) FROM @assessment_results_raw")
    assert record.replace(" ", "") == '{"a":2}'
