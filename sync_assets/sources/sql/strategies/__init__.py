"""The ways of finding what changed in a SQL table, by their names in sync.yaml."""

from sync_assets.settings.strategy import StrategyTraits

STRATEGIES = {
    "window": StrategyTraits(f"{__name__}.window:WindowSource", needs_time_cursor=True),
    "snapshot": StrategyTraits(f"{__name__}.snapshot:SnapshotSource", reads_whole=True),
}
