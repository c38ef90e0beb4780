"""Which assets Dagster requests after a publication, under the conditions of the guide."""

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from sync_assets import SyncTranslator
from sync_assets.defs.specs.translator import PartitionedTranslator
from sync_assets_tests.defs.test_jobs import run_job, verify
from sync_assets_tests.embedding import guide
from sync_assets_tests.embedding.hosts import QUIET
from sync_assets_tests.world import NO_TELEMETRY

# Dagster's own tester passes this.
pytestmark = pytest.mark.filterwarnings("ignore:Parameter `include_sources`")


class Downstream:
    """An unpartitioned asset for each condition, which depends on the world's Redshift asset."""

    def __init__(self, world):
        conditions = {
            "eager": dg.AutomationCondition.eager(),
            "when_rows_change": guide.defined_by("def weekly_sales")["when_rows_change"],
            "despite_gaps": guide.defined_by("def monthly_sales")["despite_gaps"],
        }
        assets = [
            dg.asset(name=name, deps=[world.key("redshift")], automation_condition=condition)(lambda: None)
            for name, condition in conditions.items()
        ]
        self.world, self.cursor = world, None
        self.defs = dg.Definitions.merge(world.definitions, dg.Definitions(assets))
        self.requested()

    def requested(self):
        result = dg.evaluate_automation_conditions(self.defs, self.world.instance, cursor=self.cursor)
        self.cursor = result.cursor
        names = ("eager", "when_rows_change", "despite_gaps")
        return {name for name in names if result.get_num_requested(dg.AssetKey(name))}

    def stale(self):
        """The assets that the UI would mark as unsynced."""
        graph, instance = self.defs.resolve_asset_graph(), self.world.instance
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        keys = graph.get_all_asset_keys() - {self.world.key("s3")}
        return {key.to_user_string() for key in keys if resolver.get_status(key).value == "STALE"}

    def run(self, names):
        job = self.defs.resolve_job_def("__ASSET_JOB")
        job.execute_in_process(
            QUIET, self.world.instance, asset_selection=[dg.AssetKey(name) for name in names]
        )


def version(world):
    event = world.instance.get_latest_materialization_event(world.key("redshift"))
    return event.asset_materialization.tags["dagster/data_version"]


def test_eager_runs_after_each_publication_and_the_other_condition_only_after_a_change(world):
    world.embed(SyncTranslator())
    downstream, everything = Downstream(world), {"eager", "when_rows_change", "despite_gaps"}
    world.put(1, "a", 1)
    world.run(600)
    assert downstream.requested() == everything

    # This change arrives before Dagster has seen their runs end. `eager` makes up for it after the next tick.
    downstream.run(everything)
    world.put(2, "b", 605)
    world.run(610)
    assert "when_rows_change" in downstream.requested()
    downstream.run(everything)
    assert downstream.requested() == set()

    world.run(620)
    assert downstream.requested() == everything - {"when_rows_change"}
    assert downstream.stale() == set()
    assert downstream.requested() == set()

    world.source("UPDATE items SET name = 'unstamped'")
    verify(world, repair=True)
    assert downstream.requested() == downstream.stale() == everything


def test_downstream_of_a_partitioned_asset_eager_never_runs_and_the_others_run_on_empty_ticks(world):
    world.embed(PartitionedTranslator())
    downstream = Downstream(world)
    world.put(1, "a", 1)
    world.run(600)
    assert downstream.requested() == {"despite_gaps", "when_rows_change"}
    assert downstream.requested() == set()
    world.run(610)
    assert downstream.requested() == {"despite_gaps", "when_rows_change"}


@pytest.mark.parametrize(
    "translator", [SyncTranslator(), PartitionedTranslator()], ids=["embedded", "partitioned"]
)
def test_the_data_version_changes_only_when_rows_do(world, translator):
    world.embed(translator)
    world.put(1, "a", 1)
    watermark = world.run(30).metadata("s3")["watermark"]
    seen = [version(world)]
    world.run(40)
    world.instance = dg.DagsterInstance.ephemeral(settings=NO_TELEMETRY)
    world.run(20)
    assert version(world) == seen[0]

    def assert_new_version(minute):
        world.run(minute)
        assert version(world) not in seen
        seen.append(version(world))

    world.target("UPDATE items SET name = 'by hand'")
    assert run_job(world, f"{world.name}_replay", f"replay_{world.name}", prefix=watermark).success
    assert_new_version(50)
    world.source("UPDATE items SET name = 'unstamped'")
    verify(world, repair=True)
    assert_new_version(60)
    world.target("DROP TABLE items")
    assert_new_version(70)
