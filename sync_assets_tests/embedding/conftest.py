from sync_assets_tests.defs.conftest import ticks  # noqa: F401
