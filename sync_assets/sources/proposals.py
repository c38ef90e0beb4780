"""What `discover` proposes to write into sync.yaml."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Proposal(NamedTuple):
    listed_as: str
    options: dict[str, Any]
    remarks: list[str]


@dataclass(frozen=True)
class Proposals:
    tables: list[Proposal] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """What the source holds that cannot be synced, each with the reason."""
    already_listed: list[str] = field(default_factory=list)
    """The tables that were passed over because sync.yaml has them, under whatever name."""
