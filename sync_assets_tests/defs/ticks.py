"""Ticks of a world's schedules and sensors on a real instance, and the runs that they ask for."""

from datetime import datetime, timedelta

import dagster as dg

from sync_assets.defs.automation import alerts, sensors
from sync_assets_tests.world import Run, at


class Ticks:
    def __init__(self, world, monkeypatch):
        self.world, self.cursors, self.now = world, {}, at(60)
        ticks = self

        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return ticks.now

        for module in (alerts, sensors):
            monkeypatch.setattr(module, "datetime", Clock)

    def wait(self, **span):
        """Move the sensors' clock on."""
        self.now += timedelta(**span)

    def schedule(self, minute, name="schedule"):
        repository = self.world.definitions.get_repository_def()
        with dg.build_schedule_context(self.world.instance, at(minute), repository_def=repository) as context:
            return repository.get_schedule_def(f"{self.world.name}_{name}").evaluate_tick(context)

    def sensor(self, name):
        repository = self.world.definitions.get_repository_def()
        definition = repository.get_sensor_def(name if name == "alerts" else f"{self.world.name}_{name}")
        with dg.build_sensor_context(
            self.world.instance, self.cursors.get(name), repository_def=repository
        ) as context:
            tick = definition.evaluate_tick(context)
        self.cursors[name] = tick.cursor
        return tick

    def execute(self, tick, job="sync"):
        [request] = tick.run_requests
        result = self.world.definitions.resolve_job_def(f"{self.world.name}_{job}").execute_in_process(
            run_config={**request.run_config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.world.instance,
            raise_on_error=False,
            asset_selection=request.asset_selection,
            tags=request.tags,
        )
        return Run(self.world, result)

    def in_flight(self, job, selection=None, status="STARTED", tags=None):
        """Record a run, as a launch does. `job` is a job, or the name of one of the world's."""
        if isinstance(job, str):
            job = self.world.definitions.resolve_job_def(job)
        return self.world.instance.create_run_for_job(
            job,
            asset_selection=selection,
            status=dg.DagsterRunStatus[status],
            tags={**job.run_tags, **(tags or {})},
        )


def tables_in(tick):
    """The tables of each run that the tick asks for."""
    return [sorted({key.path[-1] for key in request.asset_selection}) for request in tick.run_requests]


def add_table(world, name):
    world.source(f"CREATE TABLE {name} (LIKE items INCLUDING ALL)")
