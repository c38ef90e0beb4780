"""A publication is planned as a value, by a kind of write, and any number of plans commit together."""

from dataclasses import replace

import pytest

from sync_assets.errors import SyncError
from sync_assets.sync.publication import attempt
from sync_assets.sync.publication.plan import plan_publication
from sync_assets.warehouse import merge, position, writes
from sync_assets.warehouse.plan import Plan, Step, commit


class KeepFirst:
    """A kind of write that the product does not have: the first row of a key stays."""

    def applies(self, load, target):
        return not load.replaces

    def steps(self, load, target):
        for staged in load.of_role("rows"):
            table = load.names.sql(target)
            yield Step(f"DELETE FROM {staged.table} USING {table} t WHERE t.id = {staged.table}.id")
        yield from merge.insert_newest(load, target)


def test_a_new_kind_of_write_is_one_class_and_one_line(world, monkeypatch):
    monkeypatch.setattr(writes, "WRITES", [KeepFirst(), *writes.WRITES])
    world.put(1, "first", 1)
    world.sync(10)
    world.put(1, "second", 11)
    world.put(2, "new", 12)

    publication = world.sync(20)

    assert (publication.inserted, publication.updated, world.items()) == (1, 0, {1: "first", 2: "new"})
    assert world.ledger() == [(1, "published"), (2, "published")]


def test_planning_needs_no_connection_and_gives_the_transaction_that_is_run(world, monkeypatch):
    world.put(1, "a", 1)
    world.sync(10)
    world.put(1, "b", 11)
    warehouse, planned, ran = world.connections.warehouse, [], []
    transaction = warehouse.transaction
    monkeypatch.setattr(
        attempt, "plan_publication", lambda *given: planned.append(given) or plan_publication(*given)
    )
    monkeypatch.setattr(warehouse, "transaction", lambda batch: ran.extend(batch) or transaction(batch))
    world.sync(20)
    monkeypatch.setattr("socket.socket.send", None)
    monkeypatch.setattr("socket.socket.sendall", None)

    plan, again = (plan_publication(*planned[0]) for _ in range(2))

    monkeypatch.undo()
    assert plan == again
    assert [plan.lock, *plan.requirements, *(step.sql for step in plan.steps)] == ran
    assert [step.effect for step in plan.steps if step.effect] == ["overwritten", "written"]


def test_plans_commit_all_or_none_and_each_has_its_own_counts(any_warehouse):
    world = any_warehouse
    world.source("CREATE TABLE other (LIKE items INCLUDING ALL); INSERT INTO other VALUES (1), (2), (3)")
    world.put(1, "a", 1)
    world.configure({"items": {}, "other": {}})
    plans = []
    for table in ("items", "other"):
        world.sync(10, table)
        target = world.parts(table).target
        unmoved = position.still_at(target.names, target.inspect().position)
        emptying = Step(f"DELETE FROM {target.names.sql(table)}", "cleared")
        plans.append(Plan(position.lock(target.names), (unmoved,), (emptying,)))
    overtaken = replace(plans[1], requirements=(position.still_at(target.names, position.Position()),))

    with pytest.raises(SyncError, match="by zero"):
        commit(target.warehouse, [plans[0], overtaken])

    assert world.items() == {1: "a"}
    assert commit(target.warehouse, plans) == [{"cleared": 1}, {"cleared": 3}]
