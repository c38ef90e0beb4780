"""One test's own source schema, target schema, S3 prefix and sync.yaml, on the shared local stack."""

import logging
import os
import uuid
from collections import namedtuple
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property

import boto3
import dagster as dg
import psycopg
import yaml
from click.testing import CliRunner

from sync_assets import run
from sync_assets.config import load_config
from sync_assets.defs.build import code_location
from sync_assets.defs.failures import failure_message
from sync_assets.defs.resources.connections import open_connections
from sync_assets.defs.specs.names import extract_op
from sync_assets.defs.specs.partitions import key_of
from sync_assets.defs.specs.pipeline import embedded_pipeline, standalone_pipeline
from sync_assets.landing.store import Folder
from sync_assets.run import utc_now
from sync_assets.sources.opening import open_source
from sync_assets.sources.planning import Request
from sync_assets.sync.extract import extract
from sync_assets.sync.extraction.land import land
from sync_assets.sync.extraction.plan import plan_extraction
from sync_assets.sync.publish import publish

T0 = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
NO_TELEMETRY = {"telemetry": {"enabled": False}}

WAREHOUSES = {
    "connector": {
        name: f"${{REDSHIFT_{name.upper()}}}"
        for name in ("host", "port", "database", "user", "password", "sslmode", "iam_role")
    },
    "data_api": {
        "via": "data_api",
        **{name: f"${{REDSHIFT_{name.upper()}}}" for name in ("workgroup", "database", "iam_role")},
    },
}


def at(minutes):
    """The instant so many minutes after the first partition began. Partitions last ten minutes."""
    return T0 + timedelta(minutes=minutes)


def local(minutes):
    return at(minutes).replace(tzinfo=None)


@cache
def _s3(endpoint):
    return boto3.client("s3", endpoint_url=endpoint)


class Parts(namedtuple("Parts", "log target run")):
    """The first three arguments of every operation."""

    def through(self, warehouse):
        return self._replace(target=replace(self.target, warehouse=warehouse))


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append(record)

    def text(self, least=logging.INFO):
        return "\n".join(r.getMessage() for r in self.records if r.levelno >= least)


class World:
    """Starts with the source table `items (id, name, stamp)`, listed in sync.yaml with `stamp` as cursor."""

    def __init__(self, env, folder, via="connector"):
        self.env, self.name = env, f"s{uuid.uuid4().hex[:10]}"
        self.path = folder / "sync.yaml"
        self.translator = None
        self.lines = Lines()
        self.logger = logging.Logger("test")
        self.logger.addHandler(self.lines)
        self._open = ExitStack()
        self.document = {
            "landing": {"bucket": "${SYNC_BUCKET}", "prefix": self.name},
            "warehouse": dict(WAREHOUSES[via]),
            "sources": {
                self.name: {
                    "type": "sql",
                    "url": "${SOURCE_URL}",
                    "timezone": "UTC",
                    "every": "10m",
                    "settle": "0s",
                    "start": T0.date(),
                    "defaults": {"cursor": "stamp"},
                }
            },
        }
        self._source = self.connect_source()
        self._target = self._open.enter_context(psycopg.connect(env["LOCAL_WAREHOUSE_URL"], autocommit=True))
        self._target.execute(f"SET search_path TO {self.name}, public")
        self.source(f"CREATE SCHEMA {self.name}")
        self.source("CREATE TABLE items (id int PRIMARY KEY, name varchar(20), stamp timestamp)")
        self.configure()

    @cached_property
    def instance(self):
        """Made on first use, since that takes longer than many a test that needs none."""
        return self._open.enter_context(dg.DagsterInstance.ephemeral(settings=NO_TELEMETRY))

    def close(self):
        self._open.close()

    def clear_s3(self):
        """The local S3 walks the whole bucket for each LIST, so one test's files would slow the next."""
        Folder(_s3(self.env["AWS_ENDPOINT_URL_S3"]), self.env["SYNC_BUCKET"], f"{self.name}/").clear()

    # The source and the target, from outside the product

    def connect_source(self, autocommit=True):
        url = self.env["SOURCE_URL"].replace("+psycopg", "")
        connection = psycopg.connect(url, autocommit=autocommit, options=f"-c search_path={self.name},public")
        self._open.callback(connection.close)
        return connection

    def source(self, sql, *values):
        cursor = self._source.execute(sql, values or None)
        return cursor.fetchall() if cursor.description else None

    def put(self, id, name, minute):
        self.source(
            "INSERT INTO items (id, name, stamp) VALUES (%s, %s, %s) "
            "ON CONFLICT (id) DO UPDATE SET name = excluded.name, stamp = excluded.stamp",
            *(id, name, None if minute is None else local(minute)),
        )

    def target(self, sql, *values):
        """Straight to the stand-in's PostgreSQL."""
        cursor = self._target.execute(sql, values or None)
        return cursor.fetchall() if cursor.description else None

    def query(self, sql):
        """Through the product's executor, so that it works on a real Redshift too. `@` is the schema."""
        return self.connections.warehouse.query(sql.replace("@", f"{self.name}."))

    def items(self):
        rows = self.query("SELECT id, name FROM @items")
        assert len(dict(rows)) == len(rows), rows
        return dict(rows)

    def ledger(self, table="items"):
        where = f"table_name = '{table}'"
        return self.query(
            f"SELECT entry, action FROM @_sync_ledger WHERE {where} ORDER BY published_at, entry"
        )

    def leftovers(self):
        """Work tables and staged objects."""
        tables = self.query(
            "SELECT CAST(c.relname AS VARCHAR(127)) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
            f"WHERE c.relkind = 'r' AND c.relname LIKE '_sync_work%' AND (n.nspname = '{self.name}' "
            "OR n.nspname LIKE 'pg_temp%')"
        )
        return [name for (name,) in tables] + [name for name in self.objects() if "/_staging/" in name]

    def objects(self):
        return [item.name for item in self.connections.root.list()]

    # sync.yaml

    @property
    def settings(self):
        return self.document["sources"][self.name]

    def configure(self, tables=None, **settings):
        """`tables` maps a table of this world's schema to its options."""
        if tables is not None or "tables" not in self.settings:
            listed = {"items": {}} if tables is None else tables
            settings["tables"] = {f"{self.name}.{t}": {"target": t, **own} for t, own in listed.items()}
        self.settings.update(settings)
        self.path.write_text(yaml.safe_dump(self.document))
        self.config = load_config(self.path)
        self.connections = self._open.enter_context(open_connections(standalone_pipeline(self.config)))
        self._pipeline = self._definitions = None

    def use_api(self, server, tables, **settings):
        """Make this world's source a OneRoster server that was started with the id `id` and secret `s3cret`."""
        login = {"token_url": server.token_url, "client_id": "id", "client_secret": "s3cret"}
        common = {name: self.settings[name] for name in ("every", "settle", "start")}
        self.document["sources"][self.name] = {
            "type": "oneroster",
            "url": server.url,
            **login,
            **common,
            "tables": tables,
        }
        self.configure(**settings)

    # The operations, without Dagster

    def parts(self, table="items", now=utc_now):
        [found] = self.config.select([f"{self.name}.{table}"])
        return Parts(
            self.connections.log(found), self.connections.target(found), run.Run(self.logger, now=now)
        )

    def log(self, table="items"):
        return self.parts(table).log

    def extract(self, until, table="items", *, since=None, **options):
        request = Request(at(until), None if since is None else at(since), **options)
        return extract(*self.parts(table), request)[0]

    def sync(self, until, table="items", **options):
        return publish(*self.parts(table), self.extract(until, table, **options))

    def plan(self, until):
        """The open source of an extraction that is planned, and a function that lands it."""
        parts = self.parts()
        source = self._open.enter_context(open_source(parts.target.table, parts.run))
        extraction = plan_extraction(source, *parts, Request(at(until)))
        return source, lambda: land(source, *parts, extraction)[0]

    # Through Dagster

    def embed(self, translator):
        """From now on, build the assets as a host with this translator gets them."""
        self.translator = translator
        self.configure()

    @property
    def pipeline(self):
        if not self._pipeline and self.translator:
            self._pipeline = embedded_pipeline(self.config, self.translator, None, self.path)
        self._pipeline = self._pipeline or standalone_pipeline(self.config)
        return self._pipeline

    @property
    def definitions(self):
        self._definitions = self._definitions or code_location(self.pipeline)
        return self._definitions

    def synced(self, table="items"):
        [found] = [t for t in self.pipeline.tables_of(self.name) if t.name == table]
        return found

    def key(self, side, table="items"):
        return getattr(self.synced(table), f"{side}_key")

    def run(self, until, *, since=None, job="sync", tables=None, config=None, tags=None):
        """A real run of the partitions from minute `since` (default: ten before) up to minute `until`."""
        first, last = key_of(at(until - 10 if since is None else since)), key_of(at(until - 10))
        partitions = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
        sides = {"sync": ["s3", "redshift"], "extract": ["s3"], "load": ["redshift"]}[job]
        names = tables or [table.name for table in self.config.tables]
        ops = {extract_op(self.synced(name)): {"config": config} for name in names if config}
        result = self.definitions.resolve_job_def(f"{self.name}_{job}").execute_in_process(
            run_config={"ops": ops, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.instance,
            raise_on_error=False,
            asset_selection=[self.key(side, name) for side in sides for name in tables] if tables else None,
            tags={**({"dagster/partition": last} if since is None else partitions), **(tags or {})},
        )
        return Run(self, result)

    def cli(self, *arguments, config=None):
        """The command, in this process. Returns its exit code and all that it printed. `config` is SYNC_CONFIG."""
        from sync_assets.cli.main import cli

        env = {
            "SYNC_CONFIG": str(self.path) if config is None else config,
            "DAGSTER_HOME": str(self.path.parent),
        }
        (self.path.parent / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
        result = CliRunner().invoke(cli, [str(a) for a in arguments], env=env, catch_exceptions=False)
        return result.exit_code, result.output

    def process_env(self):
        """For a child process that works on this world."""
        return {**os.environ, **self.env, "SYNC_CONFIG": str(self.path)}


class Run:
    def __init__(self, world, result):
        self.world, self.result, self.success = world, result, result.success

    def metadata(self, side, table="items"):
        key = self.world.key(side, table)
        events = [e for e in self.result.get_asset_materialization_events() if e.asset_key == key]
        return {name: entry.value for name, entry in events[-1].materialization.metadata.items()}

    @property
    def failure(self):
        return "\n".join(failure_message(event) for event in self.result.get_step_failure_events())

    @property
    def log(self):
        return "\n".join(entry.user_message for entry in self.world.instance.all_logs(self.result.run_id))

    @property
    def checks(self):
        return {e.check_name: e.passed for e in self.result.get_asset_check_evaluations()}

    @property
    def retries(self):
        return sum(event.is_step_up_for_retry for event in self.result.all_events)
