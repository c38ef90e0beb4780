"""What a table's `exclude` lists leave in, against the likely intent."""

from sync_assets.config import TableConfig
from sync_assets.sources.base import Finding
from sync_assets.sources.sql.catalog import Catalogued
from sync_assets.sources.sql.database import Database


def exclusion_findings(database: Database, config: TableConfig, table: Catalogued) -> list[Finding]:
    """A run warns of each. `doctor` fails for a fatal one."""
    return []
