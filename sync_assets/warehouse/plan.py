"""A change to a target as a value, and the transaction that commits any number of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from sync_assets.warehouse.executor import Executor

Effect = Literal["cleared", "overwritten", "written", "deleted"]


class Step(NamedTuple):
    sql: str
    effect: Effect | None = None
    """What the statement's row count stands for. None if it is not counted."""


@dataclass(frozen=True)
class Plan:
    lock: str
    """The statement that keeps other writers of this target out."""
    requirements: tuple[str, ...]
    """Statements that fail, and so abort the transaction, if the target is no longer as it was planned for."""
    steps: tuple[Step, ...]


def commit(warehouse: Executor, plans: Sequence[Plan]) -> list[Counter[Effect]]:
    """Apply all plans or none, and count the rows that each one touched."""
    # Any other statement would take its snapshot before the last writer's commit. One order rules out a deadlock.
    opening = sorted(plan.lock for plan in plans)
    opening += [requirement for plan in plans for requirement in plan.requirements]
    steps = [step.sql for plan in plans for step in plan.steps]
    counts = islice(warehouse.transaction([*opening, *steps]), len(opening), None)
    touched: list[Counter[Effect]] = []
    for plan in plans:
        touched.append(Counter())
        for step in plan.steps:
            count = next(counts)
            if step.effect:
                touched[-1][step.effect] += count
    return touched
