"""Reading, checking and editing sync.yaml."""

from sync_assets.config.load import load_config
from sync_assets.config.project import Config

__all__ = ["Config", "load_config"]
