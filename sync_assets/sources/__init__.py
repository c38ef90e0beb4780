"""Reading sources. Each kind has a folder, which is imported only when a table needs it."""

from collections.abc import Sequence
from pkgutil import resolve_name

from sync_assets.settings.source import SourceConfig
from sync_assets.sources.proposals import Proposals


def propose_tables(name: str, source: SourceConfig, patterns: Sequence[str], only_new: bool) -> Proposals:
    """List the tables of a source that match the patterns, with the keys that each needs in sync.yaml.

    With `only_new`, those that sync.yaml already lists are not tried.
    """
    propose = resolve_name(f"{__name__}.{source.type}.discover:propose")
    proposals: Proposals = propose(name, source, patterns, only_new)
    return proposals
