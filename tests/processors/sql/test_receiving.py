import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowlang.sdk import TransientError


def source(database, more='table = "events"; increasingColumn = "at"', poll=0.1):
    return f"""
        receiveFromDatabase {{ id = "events"; url = "{database.url}"; pollingFrequencySeconds = {poll}; {more} }}
        collect {{ id = "output" }}
    """


def add(database, *rows):
    database.sql(f"insert into events values {', '.join(map(str, rows))}")


def received(bench, count):
    """All that has come, once that is `count` rows and a few more polls have passed."""
    bench.until(lambda: len(bench.payloads()) >= count, seconds=10)
    until = bench.clock.now() + 0.3
    bench.until(lambda: bench.clock.now() > until)
    return [tuple(payload.values()) for payload in bench.payloads()]


@pytest.fixture
def events(database):
    database.sql("create table events (at integer, name text)")
    return database


def test_rows_that_share_a_value_are_each_read_once_across_pages_polls_and_restarts(bench, events):
    rows = [(1, "first"), *((2, f"n{number}") for number in range(100)), (2, "twin"), (2, "twin")]
    add(events, *rows)
    bench.start(source(events, 'table = "events"; increasingColumn = "at"; pageSize = 2'))
    assert sorted(received(bench, len(rows))) == sorted(rows)
    add(events, (2, "a later poll"), (2, "twin"))
    assert sorted(received(bench, len(rows) + 2)[len(rows) :]) == [(2, "a later poll"), (2, "twin")]
    bench.restart()
    add(events, (2, "after a restart"), (3, "last"))
    assert received(bench, len(rows) + 4)[len(rows) + 2 :] == [(2, "after a restart"), (3, "last")]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from([0, 0, 1]), st.sampled_from("ab")), min_size=1, max_size=9), st.booleans())
def test_any_run_of_ties_and_restarts_gives_each_row_once(bench, sqlite, steps, restart):
    if not bench.deployment:
        sqlite.sql("create table events (at, name)")
        bench.start(source(sqlite, 'table = "events"; increasingColumn = "at"; pageSize = 2'))
    [(value,)] = sqlite.sql("select coalesce(max(at), 0) from events")
    add(sqlite, *((value := value + step, name) for step, name in steps))
    if restart:
        bench.restart()
    expected = sqlite.sql("select * from events order by 1, 2")
    assert sorted(received(bench, len(expected))) == expected


def test_values_that_only_the_database_finds_equal_do_not_repeat_for_ever(bench, sqlite):
    sqlite.sql("create table events (at text collate nocase, name)")
    add(sqlite, ("a", 1), ("A", 2))
    bench.start(source(sqlite, poll=0.02))
    assert set(received(bench, 2)) == {("a", 1), ("A", 2)}
    assert len(bench.payloads()) <= 3


def test_a_row_that_is_marked_as_done_is_not_read_again(bench, database):
    database.sql("create table events (at integer primary key, name text)")
    add(database, (1, "new"))
    bench.start(source(database))
    received(bench, 1)
    database.sql("update events set name = 'done'")
    add(database, (2, "new"))
    assert received(bench, 2) == [(1, "new"), (2, "new")]


def test_a_query_with_a_start_and_key_columns(bench, events):
    add(events, (1, "old"), (2, "a"), (2, "b"), (3, "hidden"))
    query = "query = \"select at, name, random() as noise from events where name not like 'h%'; -- all\""
    bench.start(source(events, f'{query}; increasingColumn = "AT"; startAfter = 1; keyColumns = listOf("name")'))
    assert sorted(row[:2] for row in received(bench, 2)) == [(2, "a"), (2, "b")]


def test_a_row_that_commits_after_a_higher_one_is_not_skipped(bench, postgresql, caplog):
    postgresql.sql("create table events (at serial, name text)")
    with postgresql.open_transaction("insert into events (name) values ('slow')"):
        postgresql.sql("insert into events (name) values ('quick')")
        bench.start(source(postgresql))
        bench.advance(6)
        bench.until(lambda: bench.advance(1) or "a transaction that writes to events is still open" in caplog.text)
    assert received(bench, 2) == [(1, "slow"), (2, "quick")]


def test_postgresql_values_become_json_data(bench, postgresql):
    postgresql.sql("""
        create table events as select timestamptz '2027-01-01 01:00:00.000001+01' as at, 0.25 as share,
        12345678901234567890123 as count, date '2027-01-02' as day, timestamp 'infinity' as never,
        array[1.5, null] as list, '{"a": [1]}'::jsonb as detail, '\\x00ff'::bytea as raw, interval '90 min' as took,
        inet '127.0.0.1' as host, int4range(1, 3) as span
    """)
    bench.start(source(postgresql))
    time, others = "2027-01-01T00:00:00.000001Z", ([1.5, None], {"a": [1]}, b"\0\xff", "PT1H30M", "127.0.0.1", "[1,3)")
    assert received(bench, 1) == [(time, 0.25, 12345678901234567890123, "2027-01-02", "infinity", *others)]


def test_a_held_flow_keeps_no_lock(bench, sqlite):
    sqlite.sql("create table events (at, name)")
    add(sqlite, *((number, "x") for number in range(10)))
    tried = []

    def down(payload):
        tried.append(payload)
        raise TransientError("down")

    bench.faults["output"] = down
    bench.start(source(sqlite, 'table = "events"; increasingColumn = "rowid"; pageSize = 2'))
    bench.until(lambda: tried)
    with closing(sqlite3.connect(sqlite.path, timeout=0)) as other:
        other.execute("begin exclusive")
    bench.faults.clear()
    assert received(bench, 10) == [(number, "x") for number in range(10)]


def test_another_table_is_read_from_its_start(bench, events):
    add(events, (5, "a"))
    events.sql("create table others as select 1 as at")
    bench.start(source(events))
    received(bench, 1)
    bench.reload(source(events, 'table = "others"; increasingColumn = "at"'))
    assert received(bench, 2) == [(5, "a"), (1,)]


def test_a_table_that_was_filled_anew_is_reported(bench, events, caplog):
    add(events, (5, "a"))
    bench.start(source(events))
    received(bench, 1)
    events.sql("update events set at = 1")
    bench.until(lambda: "events now ends at 1, before the 5 that was read" in caplog.text)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('table = "evnts"; increasingColumn = "at"', "has no table `evnts`"),
        ('table = "events"; increasingColumn = "nam"', "has no column `nam`; did you mean `name`?"),
    ],
)
def test_a_wrong_name_is_explained(bench, events, caplog, more, words):
    bench.start(source(events, more))
    bench.until(lambda: words in caplog.text)


def test_a_missing_sqlite_file_is_not_created(bench, sqlite, caplog):
    bench.start(source(sqlite))
    bench.until(lambda: f"{sqlite.path}: No such file" in caplog.text)
    assert not sqlite.path.exists()


def test_long_runs_of_one_value_are_read_once_whatever_order_they_come_in_again(bench, events):
    rows = [(number // 70, f"n{number:03}") for number in range(210)]
    add(events, *rows)
    bench.start(source(events, 'table = "events"; increasingColumn = "at"; pageSize = 2'))
    assert sorted(received(bench, 210)) == rows
    with events.open_transaction("delete from events", f"insert into events values {str(rows[::-1])[1:-1]}, (2, 'z')"):
        pass
    assert sorted(received(bench, 211)) == [*rows, (2, "z")]
