import pytest

from sync_assets_tests.defs.ticks import Ticks


@pytest.fixture
def ticks(world, home, monkeypatch):
    return Ticks(world, monkeypatch)
