import pytest

BY_KEY = 'table = "meters"; keyColumn = "id"; keyExpr = "envelope.payload.meter"'
BY_SITE = 'query = "select id from meters where site = :site order by id desc"; parameter("site", "envelope.payload")'


def lookup(url, more):
    return f'lookupFromDatabase {{ id = "owner"; url = "{url}"; {more} }}'


@pytest.fixture
def meters(database):
    database.sql("create table meters (id integer primary key, site text, ratio numeric)")
    database.sql("insert into meters values (1, 'north', 0.5), (2, 'north', 40), (3, '7', null)")
    return database


def test_the_row_is_added_to_the_payload(bench, meters):
    bench.run_steps(lookup(meters.url, BY_KEY))
    assert bench.send({"meter": 1}, {"meter": "2"}, {"meter": 3.0}) == [
        {"meter": 1, "site": "north", "ratio": 0.5},
        {"meter": "2", "site": "north", "ratio": 40},
        {"meter": 3, "site": "7", "ratio": None},
    ]


def test_an_unknown_key_is_a_dead_letter_until_its_row_is_added(bench, meters):
    bench.run_steps(lookup(meters.url, f'{BY_KEY}; columns = listOf("site"); targetField = "asset"'))
    assert bench.send({"meter": 9}) == []
    assert "`meters` has no row for id `9`" in bench.errors()[0]
    meters.sql("insert into meters values (9, 'east', 1)")
    bench.replay()
    assert bench.until(bench.payloads) == [{"meter": 9, "asset": {"site": "east"}}]


@pytest.mark.parametrize(("choice", "passed"), [("PASS", [{"meter": 9}]), ("DROP", [])])
def test_the_flow_may_let_an_unknown_key_go(bench, sqlite, choice, passed):
    sqlite.sql("create table meters (id, site)")
    bench.run_steps(lookup(sqlite.url, f"{BY_KEY}; onMissingKey = {choice}"))
    assert (bench.send({"meter": 9}), bench.errors()) == (passed, [])


def test_a_bad_key_or_a_clash_costs_only_its_message(bench, meters):
    bench.run_steps(lookup(meters.url, BY_KEY))
    bad = [{"meter": key} for key in ("1 or 1=1", None, [1], 10**30, "a\0")]
    assert len(bench.send(*bad, {"meter": 1, "site": "south"}, {"meter": 1})) == 1
    assert len(bench.errors()) == 6
    assert "the row's `site` would replace the payload's" in bench.errors()[-1]


def test_all_rows_come_as_a_list_up_to_a_limit(bench, meters):
    bench.run_steps(lookup(meters.url, f'{BY_SITE}; allRows = true; maxRows = 2; stashKey = "found"'))
    bench.send("north", 7, "' or ''='")
    found = [message.envelope.stash["found"] for message in bench.collected["output"]]
    assert found == [[{"id": 2}, {"id": 1}], [{"id": 3}], []]
    meters.sql("update meters set site = 'north'")
    assert bench.send("north") == []
    assert "raise `maxRows`" in bench.errors()[0]


def test_two_rows_are_not_taken_for_one(bench, meters):
    bench.run_steps(lookup(meters.url, f'{BY_SITE}; stashKey = "found"'))
    assert bench.send("north") == []
    assert "set `allRows`" in bench.errors()[0]


def test_quotes_comments_and_casts_hold_no_placeholders(bench, postgresql):
    query = r"select ':a;' as \":b\", :n::int + :n::int as sum, \$x\$ :c \$x\$ as d, E'\\':e' as e /* :f */ -- :g"
    bench.run_steps(lookup(postgresql.url, f'query = "{query}"; parameter("n", "envelope.payload.n")'))
    assert bench.send({"n": 2}) == [{"n": 2, ":b": ":a;", "sum": 4, "d": " :c ", "e": "':e"}]


def test_a_misspelt_column_holds_the_flow(bench, meters, caplog):
    bench.run_steps(lookup(meters.url, f'{BY_KEY}; columns = listOf("sight")'))
    assert (bench.send({"meter": 1}), bench.errors()) == ([], [])
    assert meters.address in caplog.text
    assert "source.sight" in caplog.text


def test_a_lookup_waits_out_an_outage(bench, postgresql):
    postgresql.sql("create table meters as select 1 as id, 'north' as site")
    bench.run_steps(lookup(postgresql.url, BY_KEY))
    bench.send({"meter": 1})
    postgresql.kill()
    assert bench.send({"meter": 1}) == []
    postgresql.revive()
    bench.until(lambda: len(bench.payloads()) == 2)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("", "nothing to read"),
        ('table = "meters"', "`keyColumn` and `keyExpr`"),
        (f'{BY_KEY}; query = "select 1"', "not both"),
        (f"{BY_KEY}; allRows = true", "needs a place"),
        (f'{BY_KEY}; targetField = "a"; stashKey = "b"', "not to both"),
        ('query = "delete from meters"', "starts with SELECT"),
        ('query = "select 1; select 2"', "one statement"),
        ('query = "select ?"', "needs a name"),
        ('query = "select \'a"', "never closed"),
    ],
)
def test_mistakes_are_found_without_a_database(bench, more, words):
    [mistake] = bench.mistakes(bench.between_ends(lookup("sqlite:///absent.db", more)))
    assert words in mistake


def test_many_messages_with_bad_ones_among_them_each_get_their_own_row(bench, meters):
    bench.run_steps(lookup(meters.url, f'{BY_KEY}; columns = listOf("site")'))
    sites, keys = {1: "north", 2: "north", 3: "7"}, [n % 3 + 1 for n in range(600)]
    keys[100], keys[101], keys[400] = 9, "no number", [1]
    passed = bench.send(*({"n": n, "meter": key} for n, key in enumerate(keys)))
    assert passed == [{"n": n, "meter": key, "site": sites[key]} for n, key in enumerate(keys) if key in (1, 2, 3)]
    assert len(bench.errors()) == 3


def test_an_outage_after_many_messages_loses_none(bench, postgresql):
    postgresql.sql("create table meters as select 1 as id, 'north' as site")
    bench.run_steps(lookup(postgresql.url, BY_KEY))
    messages = [{"n": n, "meter": 1} for n in range(100)]
    bench.send(*messages[:50])
    postgresql.kill()
    assert bench.send(*messages[50:]) == []
    postgresql.revive()
    bench.until(lambda: len(bench.payloads()) >= 100)
    assert bench.payloads() == [each | {"site": "north"} for each in messages]
