"""The sync.yaml with which a new project starts."""

import re
from datetime import UTC, datetime, timedelta
from importlib.resources import files

STARTER_SOURCE = "app"


def starter_config(now: datetime, source: str = STARTER_SOURCE) -> str:
    """The text of a commented sync.yaml with one SQL source of this name and no tables.

    It starts yesterday, so that a partition has ended and a run can begin at once, whatever `every` is set to.
    """
    text = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
    yesterday = now.astimezone(UTC).date() - timedelta(days=1)
    text = re.sub(r"(?<=start: )\S+", yesterday.isoformat(), text)
    return re.sub(rf"\b{STARTER_SOURCE}\b", source, text)
