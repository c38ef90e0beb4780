"""Reading sources. Each kind has a folder, which is imported only when a table needs it."""

from pkgutil import resolve_name

from sync_assets.settings.source import SourceConfig
from sync_assets.sources.proposals import Proposals


def propose_tables(name: str, source: SourceConfig) -> Proposals:
    """List what a source holds, with the keys that each table needs in sync.yaml."""
    proposals: Proposals = resolve_name(f"{__name__}.{source.type}.discover:propose")(name, source)
    return proposals
