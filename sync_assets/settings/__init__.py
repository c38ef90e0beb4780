"""The sections of sync.yaml as typed values. Each kind of source adds its own keys in its own folder."""

from sync_assets.settings.table_config import TableConfig

__all__ = ["TableConfig"]
