"""Caches that each Python process of the suite starts with, since this folder is on its PYTHONPATH.

Dagster makes a new SQLite engine for every statement, and reads all its migrations for every run. That is a large
part of the suite's time. The statements and the files stay the same. deployment/test_commands.py runs Dagster's
command without this file.
"""

import gc
import sys
from functools import lru_cache


def share_engines():
    """An engine without a pool holds no connection, so threads and forked processes can share it."""
    import sqlalchemy

    create = sqlalchemy.create_engine

    @lru_cache(maxsize=32)
    def shared(url, connect_args):
        return create(url, poolclass=sqlalchemy.NullPool, connect_args=dict(connect_args))

    def create_engine(url, **options):
        is_plain = options.keys() <= {"poolclass", "connect_args"}
        if is_plain and options.get("poolclass") is sqlalchemy.NullPool and str(url).endswith(".db"):
            return shared(url, tuple(options.get("connect_args", {}).items()))
        return create(url, **options)

    sqlalchemy.create_engine = create_engine


def share_migrations():
    from alembic.script import ScriptDirectory

    read, known = ScriptDirectory.from_config, {}

    def from_config(config):
        key = tuple(map(config.get_main_option, ("script_location", "version_locations")))
        if key not in known:
            known[key] = read(config)
        return known[key]

    ScriptDirectory.from_config = staticmethod(from_config)


class BeforeDagstersStorage:
    """Sets the caches up just before they are needed, so that other processes import nothing more."""

    def find_spec(self, name, *_):
        if name == "dagster._core.storage.sql":
            share_engines()
            share_migrations()


gc.set_threshold(100_000)
sys.meta_path.insert(0, BeforeDagstersStorage())
