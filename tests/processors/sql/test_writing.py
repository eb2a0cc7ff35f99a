import json
import math
import os
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

KEYED = 'keyColumns = listOf("id")'


def sink(database, more="", table="readings"):
    return f'writeToDatabase {{ id = "archive"; url = "{database.url}"; table = {json.dumps(table)}; {more} }}'


def write(bench, *payloads):
    """Give the payloads that were passed on, once each is either that or a dead letter."""
    done, dead = len(bench.payloads()), len(bench.letters())
    bench.send(*payloads)
    bench.until(lambda: len(bench.payloads()) + len(bench.letters()) == done + dead + len(payloads), seconds=10)
    return bench.payloads()[done:]


def stored(database, columns="*"):
    return database.sql(f"select {columns} from readings order by 1")


def test_a_created_table_loses_nothing_when_later_rows_differ(bench, database):
    bench.run_steps(sink(database, KEYED))
    write(bench, {"id": 1, "kwh": 5, "code": "007", "late": None})
    write(bench, {"id": 2, "kwh": 0.25, "code": "1e3", "late": 1.5})
    write(bench, {"id": 3, "kwh": 2**53 + 1, "code": "", "late": 2, "raw": b"\x00\xff"})
    assert [tuple(row) for row in stored(database)] == [
        (1, 5, "007", None, None),
        (2, 0.25, "1e3", 1.5, None),
        (3, 2**53 + 1, "", 2, b"\x00\xff"),
    ]


def test_a_created_table_has_its_columns_in_the_listed_order(bench, database):
    bench.run_steps(sink(database, 'columns = listOf("id", "Site", "kwh")'))
    write(bench, {"kwh": 5, "note": "left out", "site": "weir", "id": 1})
    assert stored(database) == [(1, "weir", 5)]


def test_huge_integers_nested_values_and_nan_are_kept(bench, database):
    nested = {"phases": [1, 2.5, None], "note": "é\\\n"}
    bench.run_steps(sink(database))
    write(bench, {"id": 1, "count": 1, "detail": nested, "level": math.inf})
    write(bench, {"id": 2, "count": 10**30 + 1, "detail": [], "level": math.nan})
    first, second = stored(database, "id, cast(count as text), cast(detail as text), cast(level as text)")
    assert (json.loads(first[2]), float(first[3])) == (nested, math.inf)
    assert second[1:] == (str(10**30 + 1), "[]", "NaN")


def test_text_that_follows_numbers_stays_text(bench, database):
    bench.run_steps(sink(database, KEYED))
    for number, value in enumerate([7, "007", 0.5, {"a": 1}]):
        write(bench, {"id": number, "value": value})
    assert [row[1] for row in stored(database, "id, cast(value as text)")] == ["7", "007", "0.5", '{"a":1}']


def test_postgresql_columns_get_the_types_of_their_first_values(bench, postgresql):
    bench.run_steps(sink(postgresql))
    write(bench, dict.fromkeys("abcde"))
    write(bench, {"a": 0.1, "b": "x", "c": True, "d": [1], "e": b"x"})
    assert postgresql.sql("select * from readings where c") == [(Decimal("0.1"), "x", True, [1], b"x")]


def test_names_and_values_stay_text(bench, database):
    table, field, value = 'odd "table"; --', 'a"b %s $1 ?', "m1'); drop table readings; --"
    bench.run_steps(sink(database, table=table))
    write(bench, {field: value, "select": 1})
    assert database.sql('select "a""b %s $1 ?", "select" from "odd ""table""; --"') == [(value, 1)]


def test_a_row_that_comes_again_updates_only_the_fields_that_it_has(bench, database):
    bench.run_steps(sink(database, KEYED))
    write(bench, {"id": 1, "a": 1, "b": 1}, {"id": 2, "a": 1, "b": 1}, {"id": 1, "a": 2, "b": 2})
    write(bench, {"id": 1, "a": 3}, {"id": 2, "b": 3}, {"id": 3}, {"id": 3.0, "a": 4})
    assert stored(database) == [(1, 3, 2), (2, 1, 3), (3, 4, None)]
    write(bench, {"id": 1, "a": None}, {"id": 2}, {"id": 3})
    assert stored(database) == [(1, None, 2), (2, 1, 3), (3, 4, None)]


def test_a_missing_field_takes_the_default_and_order_is_kept(bench, database):
    serial = "integer primary key" if database.is_sqlite else "serial"
    database.sql(f"create table readings (n {serial}, kwh integer, quality text default 'good')")
    bench.run_steps(sink(database))
    write(bench, {"kwh": 1}, {"kwh": 2.0, "quality": "bad"}, {"KWH": 3}, {"kwh": 4, "quality": None})
    assert stored(database) == [(1, 1, "good"), (2, 2, "bad"), (3, 3, "good"), (4, 4, None)]


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        ({"id": None, "kwh": 1}, "the key `id` is null"),
        ({"kwh": 1}, "has no `id`"),
        (b'{"id": 1}', "inboundTransformationStrategy"),
        ([{"id": 1}], "`split` it"),
        ({"id": 5, "": 1}, "its name is empty"),
        ({"id": 5, "a\0": 1}, "control character"),
        ({"id": 5, "new": 1, "NEW": 2}, "would share one column"),
        ({"id": 5, **{f"c{n}": n for n in range(1001)}}, "more than 1,000 columns"),
    ],
)
def test_what_cannot_be_a_row_is_one_dead_letter(bench, database, payload, words):
    bench.run_steps(sink(database, KEYED))
    write(bench, {"id": 1}, payload, {"id": 2})
    assert stored(database) == [(1,), (2,)]
    assert [words in error for error in bench.errors()] == [True]


def test_a_row_that_breaks_a_constraint_is_one_dead_letter(bench, database):
    database.sql("create table meters (id integer primary key)")
    database.sql("insert into meters values (1)")
    database.sql(
        "create table readings (id integer primary key, kwh real constraint positive check (kwh >= 0),"
        " meter integer references meters deferrable initially deferred)"
    )
    bench.run_steps(sink(database))
    rows = [{"id": number, "kwh": -1 if number == 7 else 1, "meter": 2 if number == 11 else 1} for number in range(20)]
    write(bench, *rows, rows[0])
    assert stored(database, "id") == [(number,) for number in range(20) if number not in (7, 11)]
    assert len(bench.errors()) == 3
    assert "positive" in bench.errors()[0]


def test_postgresql_neither_rounds_nor_cuts_what_does_not_fit(bench, postgresql):
    postgresql.sql("create table readings (id integer, code varchar(3), at timestamptz, tags text[])")
    bench.run_steps(sink(postgresql))
    good = {"id": 1, "code": "007", "at": "2027-01-01T12:00:00", "tags": ["a", "b"]}
    assert write(bench, good, {"id": 0.25}, {"code": "0007"}, {"code": "a\0"}, {"at": "soon"}) == [good]
    assert stored(postgresql, "id, code, extract(epoch from at), tags") == [(1, "007", 1798804800, ["a", "b"])]


def test_a_name_that_postgresql_would_cut_or_reserves_is_a_dead_letter(bench, postgresql):
    bench.run_steps(sink(postgresql))
    assert write(bench, {"id": 1}, {"x" * 64: 1}, {"xmin": 1}) == [{"id": 1}]


def test_a_field_that_a_users_table_lacks_waits_as_a_dead_letter(bench, database):
    database.sql("create table readings (id integer, kwh integer)")
    bench.run_steps(sink(database))
    write(bench, {"id": 1, "kwhs": 2})
    assert "has no column `kwhs` (it has `kwh`)" in bench.errors()[0]
    database.sql("alter table readings add kwhs integer")
    bench.replay()
    assert bench.until(lambda: stored(database)) == [(1, None, 2)]


@pytest.mark.parametrize(("more", "row"), [("alterTable = true", (1, 2)), ('columns = listOf("ID")', (1,))])
def test_the_flow_may_say_what_becomes_of_such_a_field(bench, database, more, row):
    database.sql("create table readings (id integer)")
    bench.run_steps(sink(database, more))
    write(bench, {"id": 1, "extra": 2})
    assert stored(database) == [row]


@pytest.mark.parametrize(
    ("before", "more", "words", "remedy"),
    [
        ("create table readings (id int)", KEYED, "unique index", "create unique index by_id on readings (id)"),
        ("create table readings (n int)", KEYED, "no column `id`", "drop table readings"),
        ("select 1", "createTable = false", "has no table `readings`", "create table readings (id int)"),
    ],
)
def test_a_table_that_fits_no_row_holds_the_flow(bench, database, caplog, before, more, words, remedy):
    database.sql(before)
    bench.run_steps(sink(database, more))
    bench.send({"id": 1})
    bench.until(lambda: words in caplog.text)
    database.sql(remedy)
    bench.until(bench.payloads)
    assert (stored(database), bench.errors()) == ([(1,)], [])


def test_a_postgresql_table_may_be_in_a_schema(bench, postgresql):
    postgresql.sql("create schema metering")
    bench.run_steps(sink(postgresql, table="metering.readings"))
    write(bench, {"id": 1})
    assert postgresql.sql("select * from metering.readings") == [(1,)]


def test_an_sqlite_file_is_made_beside_the_flow_and_again_after_it_is_moved(bench, sqlite, tmp_path):
    bench.run_steps('writeToDatabase { id = "archive"; url = "sqlite:///new #1/a%20b?.db"; table = "readings" }')
    write(bench, {"id": 1})
    path = tmp_path / "new #1" / "a%20b?.db"
    path.rename(sqlite.path)
    write(bench, {"id": 2})
    assert stored(sqlite) == [(1,)]
    sqlite.path = path
    assert stored(sqlite) == [(2,)]


def test_sqlite_rows_are_on_disk_before_the_source_is_acknowledged(bench, sqlite, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((file.name, bench.settled["input"])))
    bench.run_steps(sink(sqlite))
    write(bench, {"id": 1})
    assert (synced[0], bench.settled["input"]) == ((f"{sqlite.path}-wal", 0), 1)


PATCHES = st.fixed_dictionaries(
    {"id": st.integers(0, 3)}, optional={name: st.none() | st.integers(0, 9) for name in ("a", "b")}
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(PATCHES, min_size=1, max_size=6), min_size=1, max_size=3))
def test_any_batches_end_as_their_rows_would_one_by_one(bench, database, batches):
    if not bench.deployment:
        database.sql("create table readings (id integer primary key, a integer, b integer)")
        bench.run_steps(sink(database, KEYED))
    database.sql("delete from readings")
    expected = {}
    for batch in batches:
        write(bench, *batch)
        for row in batch:
            expected.setdefault(row["id"], dict.fromkeys(("id", "a", "b"))).update(row)
    assert stored(database) == [tuple(expected[key].values()) for key in sorted(expected)]


def test_a_row_that_comes_again_unchanged_is_not_rewritten_unless_a_trigger_would_see_it(bench, postgresql):
    postgresql.sql("create table readings (id integer primary key, note json, kwh numeric, writes integer default 1)")
    bench.run_steps(sink(postgresql, KEYED))
    row = {"id": 1, "note": {"a": 1}, "kwh": 1}
    write(bench, row)
    place = stored(postgresql, "ctid")
    write(bench, row)
    assert stored(postgresql, "ctid") == place
    write(bench, row | {"kwh": None})
    assert stored(postgresql, "kwh") == [(None,)]
    postgresql.sql(
        "create function up() returns trigger language plpgsql as 'begin new.writes = old.writes + 1; return new; end';"
        "create trigger counting before update on readings for each row execute function up()"
    )
    write(bench, row | {"kwh": None})
    assert stored(postgresql, "writes") == [(2,)]
