"""A config that is given as a dict means what the same sync.yaml would."""

import copy
from datetime import UTC, date, datetime, timedelta

import dagster as dg
import pytest
import yaml

from sync_assets.config import load_config
from sync_assets.config.starter import starter_config
from sync_assets.errors import ConfigError
from sync_assets.model.window import floor


@pytest.fixture
def given():
    return {
        "landing": {"bucket": "${BUCKET_FOR_TESTS}"},
        "warehouse": {
            "host": "h",
            "port": 5440,
            "database": "d",
            "user": "u",
            "password": "sesame",
            "iam_role": "r",
        },
        "executor": "multiprocess",
        "executor_config": {"max_concurrent": 2, "tag": "2", "retries": {"enabled": {}}},
        "sources": {
            "shop": {
                "type": "SQL",
                "url": "${URL_FOR_TESTS}",
                "timezone": "UTC",
                "start": date(2026, 9, 1),
                "schedule": {"enabled": False},
                "defaults": {"cursor": "c", "where": "a <> '${NOT_A_VARIABLE}'"},
                "tables": {
                    "a.plain": None,
                    "a.odd": {
                        "where": None,
                        "unfit_values": None,
                        "slices": 4,
                        "max_drop": 0.1,
                        "key": [2024],
                    },
                },
            }
        },
    }


def test_a_dict_gives_the_config_of_its_file_and_is_not_changed(given, tmp_path):
    path, before = tmp_path / "sync.yaml", copy.deepcopy(given)
    path.write_text(yaml.safe_dump(given, sort_keys=False))

    config = load_config(given)

    assert config == load_config(path) == load_config(str(path))
    assert given == before
    given["executor_config"]["retries"].clear()
    assert config.executor_config == before["executor_config"]


def test_variables_are_read_when_first_needed(given, monkeypatch):
    given["warehouse"]["password"] = dg.EnvVar("WORD_FOR_TESTS")
    config = load_config(given)
    with pytest.raises(ConfigError, match="dict: sources.shop.url: .* URL_FOR_TESTS is not set"):
        config.sources["shop"].url.get()
    monkeypatch.setenv("WORD_FOR_TESTS", "open")
    assert config.warehouse.password.get() == "open"


def test_python_values_and_none_have_their_plain_meaning(given):
    given["warehouse"]["port"] = None
    given["sources"]["shop"] |= {"every": timedelta(minutes=5), "exclude": ("a", "b")}
    config = load_config(given)
    shop = config.sources["shop"]
    assert (config.warehouse.port.integer(), shop.every, shop.exclude) == (
        5439,
        timedelta(minutes=5),
        ("a", "b"),
    )


def test_mistakes_come_together_with_their_keys_and_without_values(given):
    given["warehouse"] |= {"password": ["sesame"], "password=sesame": None}
    given["sources"]["shop"] |= {"settle": "sesame", "timezone": "${NOT_SET}", "schedule": {"enabled": None}}
    given["sources"]["shop"]["defaults"]["overlap"] = 5

    with pytest.raises(ConfigError) as raised:
        load_config(given)

    assert "sesame" not in str(raised.value)
    assert sorted(line.split(": ")[1] for line in str(raised.value).splitlines()) == [
        "sources.shop.defaults.overlap",
        "sources.shop.schedule.enabled",
        "sources.shop.settle",
        "sources.shop.timezone",
        "warehouse.password",
        "warehouse.password...",
    ]


def test_a_dict_that_holds_itself_is_refused(given):
    given["sources"]["again"] = given
    with pytest.raises(ConfigError, match="nests deeper"):
        load_config(given)


def test_the_starter_has_a_closed_partition_even_just_after_midnight(tmp_path):
    now, path = datetime(2027, 3, 1, 0, 1, tzinfo=UTC), tmp_path / "sync.yaml"
    path.write_text(starter_config(now, "erp"))
    source = load_config(path).sources["erp"]
    assert source.start + source.every <= floor(now, source.every)
