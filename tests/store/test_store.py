import math
import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowlang.sdk import Batch, BufferLimits, TransientError, WhenFull
from flowlang.store.codec import batch_as_data, batch_from_data, pack, unpack
from flowlang.store.interface import DeadLetter, LetterFilter, Reader, StoreError, TableName, inbox_of
from flowlang.store.sqlite import SqliteStore
from flowlang.store.transaction import Buffer, Transaction
from support.nats import NatsServer

payloads = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters()) | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(params=["sqlite", "nats"])
def store(request, tmp_path):
    if request.param == "sqlite":
        with closing(SqliteStore(tmp_path)) as store:
            yield store
    else:
        with NatsServer(tmp_path / "nats") as server, closing(server.store(tmp_path)) as store:
            yield store


class User:
    """A reader and writer that commits each thing it does."""

    def __init__(self, store, name="first", **limits):
        self.transaction = Transaction(store, lambda buffers: None)
        self.buffer = Buffer(self.transaction, Reader("readings", name, ""), BufferLimits(**limits))
        self.missed = 0

    def write(self, *payloads, key=None):
        self.buffer.append(Batch.of(list(payloads), 0), key)
        self.transaction.commit()

    def read(self):
        if (read := self.buffer.read(self.buffer.position())) is None:
            return []
        self.missed += read.missed
        self.buffer.advance(read.position)
        self.transaction.commit()
        return read.batch.payloads


@given(st.lists(payloads, min_size=1, max_size=4), st.booleans(), st.lists(st.integers(0, 3), min_size=4))
def test_a_batch_comes_back_as_it_was(items, own_properties, pieces):
    properties = [{"n": str(n)} for n in range(len(items))] if own_properties else {"fileName": "a"}
    batch = Batch.of(items, 12.5, properties).select(range(len(items) // 2, len(items)))
    origins = [index for index in range(len(batch)) for _ in range(pieces[index])]
    for each in (batch, batch.derive(origins, origins, splits=True)):
        messages = [(payload, each.envelope(index)) for index, payload in enumerate(each.payloads)]
        assert list(batch_from_data(unpack(pack(batch_as_data(each))))) == messages


def test_a_payload_at_the_recursion_limit_is_stored():
    nested = []
    for _ in range(1100):
        nested = [nested]
    assert pack(unpack(pack(nested))) == pack(nested)


def test_readers_are_independent_and_the_slowest_holds_the_writer_back(store):
    fast, slow = User(store, "fast", max_messages=4), User(store, "slow")
    assert fast.read() == slow.read() == []
    fast.write(1, 2)
    fast.write(3, 4)
    assert fast.read() == [1, 2, 3, 4]
    with pytest.raises(TransientError, match="`readings` is full"):
        fast.write(5)
    assert slow.read() == [1, 2, 3, 4]
    fast.write(5)
    assert (fast.read(), slow.read(), store.buffer_usage("readings")) == ([5], [5], (0, 0))


def test_a_buffer_is_bounded_in_bytes_too(store):
    user = User(store, max_bytes=1000)
    user.write(b"x" * 1000)
    with pytest.raises(TransientError):
        user.write(b"y")


def test_a_slow_reader_of_an_expiring_buffer_is_told_how_much_it_missed(store):
    user = User(store, max_messages=3, when_full=WhenFull.EXPIRE)
    user.write(0)
    assert user.read() == [0]
    user.write(*range(1, 11))
    assert (user.read(), user.missed) == ([8, 9, 10], 7)


def test_an_entry_is_replaced_by_its_id_and_stays(store):
    user = User(store, max_messages=2)
    for value, key in ((1, "a"), (2, "b"), (3, "a")):
        user.write(value, key=key)
    assert (user.read(), user.missed) == ([2, 3], 0)
    assert user.buffer.get("a").payloads == [3]
    assert User(store, "late").read() == [2, 3]
    with pytest.raises(TransientError):
        user.write(4, key="c")


actions = st.tuples(
    st.sampled_from(["put", "put", "delete", "commit", "reopen"]),
    st.sampled_from("abcde"),
    st.none() | st.integers(0, 5),
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(actions, max_size=25))
def test_keyed_state_behaves_as_a_dictionary_with_timers(store, steps):
    with store.lease("flow"):
        store.discard("flow", None)
        check_against_a_dictionary(store, steps)


def check_against_a_dictionary(store, steps):
    name, transaction, model, committed = TableName("flow", "step", "kind"), Transaction(store, print, "flow"), {}, {}
    for number, (action, key, due) in enumerate(steps):
        if action == "put":
            transaction.table(name).put(key, number, due)
            model[key] = number, due
        elif action == "delete":
            transaction.table(name).delete(key)
            model.pop(key, None)
        elif action == "commit":
            transaction.commit()
            committed = dict(model)
        else:
            transaction, model = Transaction(store, print, "flow"), dict(committed)
        table, timers = transaction.table(name), sorted((d, k) for k, (_, d) in model.items() if d is not None)
        assert list(table.items()) == sorted((k, value) for k, (value, _) in model.items())
        assert (len(table), table.next_due()) == (len(model), timers[0][0] if timers else None)
        assert [k for k, _ in table.due(3)] == [k for d, k in timers if d <= 3]


def test_a_table_longer_than_a_page_is_read_whole(store):
    transaction = Transaction(store, print)
    table = transaction.table(TableName("flow", "step", "kind"))
    for number in range(500):
        table.put(f"k{number:03}", number, due=1)
    transaction.commit()
    assert [value for _, value in table.items("k")] == [value for _, value in table.due(math.inf)] == list(range(500))


@given(st.lists(st.tuples(st.sampled_from(["put", "put", "delete", "due"]), st.sampled_from("ab"), st.integers(0, 5))))
def test_sharing_values_changes_no_result(tmp_path_factory, steps):
    store = SqliteStore(tmp_path_factory.getbasetemp() / "sharing", durable=False)
    plain, sharing = (Transaction(store, print).table(TableName("flow", "step", "kind")) for _ in range(2))
    with sharing.sharing_values():
        for action, key, number in steps:
            arguments = {"put": (key, [key] * number, number), "delete": (key,), "due": (number,)}[action]
            assert getattr(plain, action)(*arguments) == getattr(sharing, action)(*arguments)
            assert plain.get(key) == sharing.get(key)
    assert (plain.changes(), plain.next_due()) == (sharing.changes(), sharing.next_due())
    store.close()


def test_no_key_is_lost_once_new_keys_cost_no_query(store, monkeypatch):
    name, asked = TableName("flow", "step", "kind"), []
    monkeypatch.setattr(store, "value", lambda *both, value=store.value: asked.append(both) or value(*both))
    for start in (0, 4000):  # the second time, as after a restart
        transaction = Transaction(store, print)
        table = transaction.table(name)
        for number in range(start, start + 4000):
            table.put(f"k{number * 7919 % 8000}", 1)
            if number % 500 == 499:
                transaction.commit()
    assert len(asked) < 3000
    assert all(table.get(f"k{number}") for number in range(8000))


@pytest.mark.parametrize("seed", range(3))
def test_a_filtered_table_agrees_with_a_dictionary_through_roll_backs_and_crashes(store, monkeypatch, seed):
    monkeypatch.setattr("flowlang.store.table._MISSES_BEFORE_A_FILTER", 2)
    monkeypatch.setattr("flowlang.store.key_filter._LEARNT_AT_EACH_MISS", 3)
    chance, name, stored = random.Random(seed), TableName("flow", "step", "kind"), {}
    for _ in range(6):  # each start after the first follows a crash
        transaction, expected = Transaction(store, print), dict(stored)
        table = transaction.table(name)
        for _ in range(30):
            roll_back, before = table.savepoint(), dict(expected)
            with table.sharing_values():
                for key in (str(chance.randrange(chance.choice([5, 2000]))) for _ in range(20)):
                    assert table.get(key) == expected.get(key)
                    if chance.random() < 0.7:
                        expected[key] = chance.random()
                        table.put(key, expected[key])
                    else:
                        expected.pop(key, None)
                        table.delete(key)
            if chance.random() < 0.2:
                roll_back()
                expected = before
            if chance.random() < 0.4:
                transaction.commit()
                stored = dict(expected)
        assert (dict(table.items()), len(table)) == (expected, len(expected))
        assert all(table.get(key) == value for key, value in expected.items())


def test_a_full_table_refuses_growth_but_not_replacement(store):
    table = Transaction(store, print).table(TableName("flow", "step", "kind"))
    table.bound(1, 100)
    table.put("a", 1)
    table.put("a", 2)
    for key, value in (("b", 1), ("a", "x" * 100)):
        with pytest.raises(TransientError, match="full"):
            table.put(key, value)
    assert list(table.items()) == [("a", 2)]


def test_a_payload_larger_than_a_server_takes_is_kept_whole(store):
    user, large = User(store), random.Random(1).randbytes(3_000_000)
    user.write("small")
    user.write(large)
    user.write(large[::-1], key="latest")
    assert [*user.read(), *user.read(), *user.read()] == ["small", large, large[::-1]]
    assert (store.buffer_usage("readings").items, user.buffer.get("latest").payloads) == (1, [large[::-1]])


def fill(store, flow):
    """Give a flow a table, two messages in its buffer and two dead letters."""
    store.declare({flow: store.folder / "a.flow"})
    transaction = Transaction(store, lambda buffers: None, flow)
    transaction.table(TableName(flow, "step", "kind")).put("key", b"v" * 2_000_000)
    Buffer(transaction, Reader(inbox_of(flow), flow, ""), BufferLimits()).append(Batch.of([1, 2], 0))
    transaction.changes.letters += [DeadLetter(flow, f"step{n}", f"Error {n}", n, "a.flow:1:1", b"") for n in (1, 2)]
    transaction.commit()


def test_letters_are_filtered_marked_taken_and_purged(store):
    with store.lease("a"):
        fill(store, "a")
        for which in (LetterFilter(error="ERROR 2"), LetterFilter(processor="step2", flow="a"), LetterFilter(since=2)):
            assert [letter.error for letter in store.letters(which)] == ["Error 2"]
        assert (store.letter_count(), [letter.id for letter in store.newest_letters(99, 5)]) == (2, [2, 1])
        assert store.mark_for_replay(LetterFilter(until=2)) == 1
        assert [bool(letter.replaying) for letter in store.letters(LetterFilter())] == [True, False]
        transaction = Transaction(store, print, "a")
        transaction.changes.replayed += [letter.id for letter in store.letters_to_replay("a", 10)]
        transaction.commit()
        assert (store.letters_to_replay("a", 10), store.purge(LetterFilter())) == ([], 1)


def test_all_that_a_flow_stored_outlasts_its_lease_and_can_be_moved_and_discarded(store):
    with store.lease("old"):
        fill(store, "old")
    with store.lease("old"), store.lease("new"):
        store.move("old", None, "new", None)
    assert [(flow.id, flow.undelivered, flow.dead_letters) for flow in store.flows()] == [("new", 2, 2)]
    with store.lease("new"):
        transaction = Transaction(store, print, "new")
        inbox = Buffer(transaction, Reader(inbox_of("new"), "new", ""), BufferLimits())
        assert inbox.read(inbox.position()).batch.payloads == [1, 2]
        assert len(transaction.table(TableName("new", "step", "kind")).get("key")) == 2_000_000
        store.discard("new", None)
    assert (store.flows(), list(store.letters(LetterFilter()))) == ([], [])


def test_a_lease_has_one_holder(store):
    with store.lease("a"):
        assert store.lease("a") is None
        with store.lease("b") as other:
            assert other
    with store.lease("a") as again:
        assert again


def test_a_changed_byte_is_noticed(tmp_path):
    user = User(store := SqliteStore(tmp_path))
    user.write("reading 100")
    with closing(sqlite3.connect(store.folder / "state.db")) as database, database:
        (data,) = database.execute("select data from entries").fetchone()
        database.execute("update entries set data = ?", [data.replace(b"100", b"900")])
    with pytest.raises(StoreError, match="damaged"):
        user.read()


def test_state_from_a_newer_version_is_refused(tmp_path):
    SqliteStore(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.execute("pragma user_version = 99")
    with pytest.raises(StoreError, match="format 99, from a newer flowlang"):
        SqliteStore(tmp_path)


def test_a_new_reader_of_a_stream_gets_what_is_written_while_it_joins(tmp_path, monkeypatch):
    with NatsServer(tmp_path / "nats") as server, closing(server.store(tmp_path)) as store:
        look = store._following

        def look_and_then_write(*arguments):
            found = list(look(*arguments))
            monkeypatch.undo()
            User(store, "writer").write("early")
            return iter(found)

        monkeypatch.setattr(store, "_following", look_and_then_write)
        reader = User(store)
        reader.buffer.position()
        assert reader.read() == ["early"]
