import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowlang_processors.opendcs.sources import delivered
from flowlang_processors.opendcs.sources.dds import DdsClient, Refusal
from support.bench import NOW
from support.command import flow
from support.lrgs import Lrgs, goes, numbers
from support.secrets import Authority, write_secret

IRIDIUM = b"ID=300234010123450,TIME=27015075900,STAT=00,MO=00001,MT=00000,CDR=0000ABCD \x00\x01 4.2\n"


def text(server, settings="", before=""):
    return f"""{before}
        receiveFromLrgs {{
            id = "lrgs"; {server.settings}; authenticationConfigKey = "lrgs"; pollingFrequencySeconds = 0.02
            {settings}
        }}
        collect {{ id = "output" }}
    """


def wait_for(bench, expected):
    bench.until(lambda: len(bench.payloads()) >= len(expected))
    assert numbers(bench.payloads()) == list(expected)


def let_it_ask(bench, server, times=3):
    asked = len(server.requests)
    bench.until(lambda: len(server.requests) >= asked + times)


def test_a_login_is_the_one_that_a_real_server_accepts():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"FAF0m00019demo 27002105043 14")
        DdsClient(ours).log_in("demo", "demo-password", 1_798_887_043.9)
        proof = b"C34D1EF1C696E1031146E47AA0F692AD4DF17A69602E001C090116875A3CAF0B"
        assert theirs.recv(200) == b"FAF0m00084demo 27002105043 " + proof + b" 14"


@given(st.sampled_from([b"", b"FAF0n", b"FAF0n00009", b"FAF0n00004?"]), st.binary(max_size=30))
def test_any_answer_is_a_block_or_a_plain_failure(start, rest):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(start + rest)
        theirs.shutdown(socket.SHUT_WR)
        try:
            outcome = DdsClient(ours).next_block()
        except (Refusal, ConnectionError) as error:
            outcome = str(error)
        assert outcome.isprintable() if isinstance(outcome, str) else outcome in start + rest


def test_history_comes_oldest_first_and_then_what_arrives(bench, lrgs):
    for number, age in enumerate([7300, *range(7000, 0, -100)], -1):
        lrgs.add(goes(number, NOW - age), received=NOW - age)
    bench.start(text(lrgs, 'since = "now - 2 hours"'))
    wait_for(bench, range(70))
    lrgs.add(goes(70, NOW))
    wait_for(bench, range(71))
    assert lrgs.searches == [{"DRS_SINCE": ["2027/015 06:00:00"], "ASCENDING_TIME": ["true"]}]


def test_a_long_stop_leaves_no_gap_and_repeats_nothing(bench, lrgs):
    lrgs.add(goes(0, NOW - 5), goes(1, NOW - 5))
    bench.start(text(lrgs, 'since = "now - 10 minutes"'))
    wait_for(bench, range(2))
    bench.stop()
    lrgs.add(goes(2, NOW - 5), goes(3, NOW - 86_400))  # in the same second, and one that is a day late
    bench.clock.advance(5 * 86_400)
    lrgs.add(goes(4, bench.clock.now()))
    bench.start()
    wait_for(bench, range(5))
    bench.restart()
    let_it_ask(bench, lrgs, 6)
    wait_for(bench, range(5))
    assert lrgs.searches[-1]["DRS_SINCE"] == ["2027/020 07:00:00"]


def test_a_header_from_the_future_does_not_move_the_place(bench, lrgs):
    lrgs.add(goes(0, NOW + 86_400))
    bench.start(text(lrgs))
    wait_for(bench, [0])
    bench.stop()
    lrgs.add(goes(1, NOW))
    bench.start()
    wait_for(bench, [0, 1])


def test_a_fault_in_the_middle_of_the_history_is_made_up(bench, lrgs, caplog):
    lrgs.add(*(goes(number, NOW - 100 + number) for number in range(100)))
    lrgs.fault = lambda kind: lrgs.requests.count("n") == 3 and kind == "n" and b"?48,0,Archive\nunavailable"
    bench.start(text(lrgs))
    wait_for(bench, range(100))
    assert f"the LRGS at {lrgs.address} refused to send messages: Archive\\nunavailable (code 48)" in caplog.text


def test_its_memory_is_bounded(bench, lrgs, monkeypatch):
    monkeypatch.setattr(delivered, "MAX_FINGERPRINTS", 50)
    lrgs.add(*(goes(number, NOW) for number in range(400)))
    bench.start(text(lrgs))
    wait_for(bench, range(400))
    (running,) = bench.deployment.flows.values()
    assert len(running.graph.source.context.state) == 3


def test_lists_and_criteria_go_to_the_server(bench, lrgs):
    many = "".join(f"{0xAA000000 + number:08X}\n" for number in range(12_000))
    (bench.folder / "many.nl").write_text(many)
    lists = 'networkList { id = "basin"; mediumId("ce10a0f2"); file = File("many.nl") }'
    criteria = (
        'criteria = mapOf("channel" to listOf("&49", 51), "DCP_ADDRESS" to "DD20B1E4", "ASCENDING_TIME" to false)'
    )
    for number, address in enumerate(["CE10A0F2", "AA002EDF", "DD20B1E4", "DD30C2D6"]):
        lrgs.add(goes(number, NOW, address))
    bench.start(text(lrgs, f'networkList("basin"); {criteria}', lists))
    wait_for(bench, range(3))
    (search,) = lrgs.searches
    assert (search["CHANNEL"], len(search["NETWORKLIST"])) == (["&49", "51"], 3)


def test_the_older_forms_of_criteria_are_taken(bench, lrgs):
    lrgs.add(goes(0, NOW))
    bench.start(text(lrgs, 'criteria = "DAPS_STATUS: no\\nGLOB_BUL: Y\\nCHANNEL: 40-49\\nPARITY_ERROR: reject"'))
    wait_for(bench, [0])
    expected = {"DAPS_STATUS": ["N"], "GLOB_BUL": ["Y"], "CHANNEL": ["40-49"], "PARITY_ERROR": ["R"]}
    assert {keyword: lrgs.searches[0][keyword] for keyword in expected} == expected


def test_a_criteria_file_is_read_as_people_save_it(bench, lrgs):
    lines = "\ufeff# mine\r\n\r\n  lrgs_since : now - 3 hours \r\nSingle: true\r\nDAPS_STATUS:R\r\n"
    (bench.folder / "basin.sc").write_bytes(lines.encode())
    lrgs.add(goes(0, NOW))
    bench.start(text(lrgs, 'criteria = File("basin.sc").readText()'))
    wait_for(bench, [0])
    assert lrgs.searches == [{"DRS_SINCE": ["2027/015 05:00:00"], "DAPS_STATUS": ["R"], "ASCENDING_TIME": ["true"]}]
    assert "n" not in lrgs.requests


def test_iridium_messages_among_the_others_arrive_whole(bench, lrgs):
    messages = [goes(0, NOW), IRIDIUM, goes(1, NOW)]
    lrgs.add(*messages)
    bench.start(text(lrgs))
    bench.until(lambda: len(bench.payloads()) == 3)
    assert bench.payloads() == messages
    assert bench.collected["output"][1].envelope.properties["messageHeader"] == "IRIDIUM"
    assert not bench.letters()


def test_a_schedule_connects_only_when_due_and_needs_no_overlapping_window(bench, lrgs):
    lrgs.add(goes(0, NOW))
    bench.start(text(lrgs, 'since = "now - 1 minute"; runSchedule { every = "1 hour" }'))
    bench.until(lambda: "b" in lrgs.requests and not lrgs.connections)
    bench.until(lambda: bench.settle() and bench.deployment.flows["test"].worker.feed.ask_at > bench.clock.now() + 1)
    lrgs.add(goes(1, NOW + 10), received=NOW + 10)
    bench.restart()
    bench.advance(3000)
    assert lrgs.accepted == 1
    bench.advance(600)
    wait_for(bench, [0, 1])


def test_a_back_fill_does_not_move_the_regular_place(bench, lrgs):
    lrgs.add(goes(1, NOW - 86_400), received=NOW - 86_400)
    lrgs.add(goes(0, NOW))
    bench.start(text(lrgs))
    wait_for(bench, [0])
    bench.restart(text(lrgs, 'since = "2027-01-14"; until = "2027-01-15"'))
    wait_for(bench, [0, 1])
    lrgs.add(goes(2, NOW))
    bench.restart(text(lrgs))
    wait_for(bench, [0, 1, 2])


@pytest.mark.parametrize("mode", ["tls", "start_tls"])
def test_tls_is_verified(bench, lrgs, mode, caplog):
    authority = Authority(bench.folder)
    write_secret(bench.folder, "trust", caFile=authority.ca_file)
    with Lrgs(bench.clock.now, **{mode: authority.server()}) as server:
        server.add(goes(0, NOW))
        bench.start(text(server, f"encryption = {mode.upper()}"))
        bench.until(lambda: "its certificate is not trusted" in caplog.text)
        assert "m" not in server.requests
        bench.reload(text(server, f'encryption = {mode.upper()}; sslAuthenticationConfigKey = "trust"'))
        wait_for(bench, [0])


def test_a_refused_login_is_not_hammered(bench, lrgs, caplog):
    lrgs.password = "another"
    bench.start(text(lrgs))
    bench.until(lambda: "refused the login of `basin`: Bad password (code 47)" in caplog.text)
    bench.advance(50)
    assert lrgs.accepted == 1
    assert "secret-word" not in caplog.text


def test_once_ends_names_what_it_skipped_and_fails_fast_on_a_refusal(tmp_path):
    with Lrgs(password="") as server:
        server.add(goes(7, server.now()))
        path = tmp_path / "lrgs.flow"
        path.write_text(f'receiveFromLrgs {{ id = "lrgs"; {server.settings}; username = "basin" }}')
        assert len(flow("run", path, "--once").payloads) == 1
        again = flow("run", path, "--once")
        assert not again.payloads
        assert "--from-start" in again.log
        server.password = "needed"
        assert "requires authentication" in flow("run", path, "--once", code=1).log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('host = "a"', "needs to know the user"),
        ('host = "a:16003"; username = "u"', "with no scheme or port"),
        ('host = "a"; username = "two words"', "one word"),
        ('host = "a"; username = "u"; criteria = "CHANEL: 4"', "did you mean `CHANNEL`"),
        ('host = "a"; username = "u"; criteria = "CHANNEL"', "does not fit `CHANNEL`"),
        ('host = "a"; username = "u"; criteria = mapOf("DCP_NAME" to "a\\nSOURCE: b")', "expected one word"),
        ('host = "a"; username = "u"; criteria = "DRS_SINCE: lately"', "does not fit `DRS_SINCE`"),
    ],
)
def test_mistakes(bench, settings, words):
    (mistake,) = bench.mistakes(f'receiveFromLrgs {{ id = "lrgs"; {settings} }}')
    assert words in mistake
