"""A whole code location: sync.yaml as Dagster definitions. Loading it opens no connection."""

from sync_assets.config import load_config
from sync_assets.defs.build import code_location
from sync_assets.defs.specs.pipeline import standalone_pipeline

defs = code_location(standalone_pipeline(load_config()))
