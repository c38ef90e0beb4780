def test_extract_only_lands_rows_that_the_next_run_publishes(world):
    world.put(1, "one", 1)

    code, output = world.cli("run", "--extract-only")
    assert code == 0, output
    assert any(name.endswith(".parquet") for name in world.objects())
    assert world.target("SELECT to_regclass('items')") == [(None,)]

    code, output = world.cli("run")
    assert code == 0, output
    assert world.items() == {1: "one"}


def test_extract_only_reports_a_failed_read(world):
    world.source("DROP TABLE items")
    code, output = world.cli("run", "--extract-only")
    assert code == 1
    assert "FAILED" in output


def test_a_second_run_in_one_process_sees_a_changed_sync_yaml(world):
    world.put(1, "one", 1)
    world.put(2, "two", 1)
    assert world.cli("run")[0] == 0

    world.configure({"items": {"where": "id = 2"}})
    assert world.cli("run", "--full")[0] == 0
    assert world.items() == {2: "two"}
