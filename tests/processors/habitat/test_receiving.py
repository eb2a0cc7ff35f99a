"""The source, through the real command, against the simulator and against scripted gateways."""

import os
import re

import pytest
import requests

from flowlang_processors.habitat import wire
from support.command import EXAMPLES, ROOT, Runner, eventually, flow, free_port, replace_file
from support.habitat import PRIMARY, Gateway, delta, query, receiver, simulator, snapshot
from support.secrets import Authority, write_secret

UUID = "ae8f3cce-87d5-4857-9d59-6dd662b1a88e"


@pytest.fixture
def write(tmp_path):
    def write(text, name="a.flow"):
        replace_file(tmp_path / name, text)
        return tmp_path / name

    write("key,DIS\na,1\nb,2\n", "rows.csv")
    return write


def data(run, count):
    eventually(lambda: len(run.payloads()) >= count, f"{count} payloads")
    return [payload["data"] for payload in run.payloads()]


def test_the_example_prints_changing_values(tmp_path):
    with Runner(EXAMPLES / "habitat.flow", "--state", tmp_path, port=free_port()) as run:
        data(run, 5)
        assert [payload["scope"] for payload in run.payloads()[:5]] == ["snapshot"] * 4 + ["delta"]
        assert run.stop() == 0


def test_every_data_type_arrives_once(write):
    types = ["INTEGER1", "INTEGER2", "INTEGER4", "FLOAT4", "FLOAT8", "BOOLEAN", "STRING", "TIME", "UUID"]
    cells = f"-5;0x8001;70000;0,1;0.1;Yes; MW ;2024-07-19 11:12:57+02:00;{UUID.upper()}"
    write(f"Key;{';'.join(types)}\na;{cells}\nb{';' * len(types)}\n", "rows.csv")
    port, names = free_port(), [f"{kind}_ANALOG" for kind in types]
    served = simulator(port, fields="; ".join(f'field("{kind}", FieldType.{kind})' for kind in types))
    asked = query(fields=",".join(names), options="/RATE=0/PERIODIC", more='processingHint(BIT_CONTAINER, "INTEGER2")')
    row = [-5, [True, *[False] * 14, True], 70000, 0.1, 0.1, True, "MW", "2024-07-19T09:12:57Z", UUID]
    assert flow("run", write(served + receiver(port, queries=asked)), "--once").payloads == [
        {"id": "q", "scope": "snapshot", "fields": names, "data": [row, [None] * len(types)]}
    ]


def test_edits_of_the_simulator_reach_a_connected_client(write):
    first, second = free_port(), free_port()
    write("key,DIS\na,9\n", "other.csv")
    rest = simulator(second, "other.csv", id="second") + receiver(first, second)
    with Runner(write(simulator(first) + rest)).started() as run:
        data(run, 1)
        write("key,DIS\na,1\nb,3\n", "rows.csv")
        data(run, 2)
        write("key,DIS\nb,3\n", "rows.csv")
        data(run, 3)
        write(simulator(first, more="role = STANDBY") + rest)
        assert data(run, 4) == [[[1.0], [2.0]], {"DIS_ANALOG": {"2": 3.0}}, [[3.0]], [[9.0]]]
        run.wait_for_log(f"connected to 127.0.0.1:{second}")
        assert "its role is STANDBY" in run.log()


def test_queries_that_give_no_data_are_reported_and_the_others_go_on(write):
    port = free_port()
    queries = query("typo", "DIZ_ANALOG") + query("bits", more='processingHint(BIT_CONTAINER, "DIS")')
    path = write(simulator(port) + receiver(port, queries=queries + query("none", key="z") + query()))
    finished = flow("run", path, "--once", code=3)
    assert [payload["id"] for payload in finished.payloads] == ["none", "q"]
    assert "did you mean `DIS_ANALOG`" in finished.log
    with Runner(path).started() as run:
        run.wait_for_log("2 of 4 queries refused")
        write("key,DIS\na,1\nb,3\n", "rows.csv")
        assert data(run, 3)[2] == {"DIS_ANALOG": {"2": 3.0}}
        for words in ("no field `DIZ_ANALOG`", "BIT_CONTAINER needs an integer", "no record matches the key `z`"):
            assert run.log().count(words) == 1


def test_editing_the_csv_reloads_the_queries(write):
    port, row = free_port(), "csv;DIS_ANALOG;SCADAMOM;SCADA;EMS;{};;\n"
    write(row.format("a"), "queries.csv")
    path = write(simulator(port) + receiver(port, queries="", more='loadQueries(File("queries.csv").reader())'))
    with Runner(path).started() as run:
        data(run, 1)
        write(row.format("b"), "queries.csv")
        assert data(run, 2) == [[[1.0]], [[2.0]]]


def test_records_follow_a_changed_query(write):
    port, flatten = free_port(), 'flattenHabitat { id = "records" }'
    with Runner(write(simulator(port) + receiver(port) + flatten)).started() as run:
        eventually(run.payloads)
        write(simulator(port) + receiver(port, queries=query(key="b")) + flatten)
        eventually(lambda: run.payloads()[2:])
        write("key,DIS\na,7\nb,3\n", "rows.csv")
        eventually(lambda: run.payloads()[3:])
        assert [(each["subscript"], each["DIS_ANALOG"]) for each in run.payloads()] == [(1, 1), (2, 2), (1, 2), (1, 3)]


def test_a_flattening_step_that_is_added_gets_new_snapshots(write):
    port = free_port()
    text = simulator(port) + receiver(port, more="receiveTimeoutMillis = 2000")
    with Runner(write(text)).started() as run:
        data(run, 1)
        write(text + 'flattenHabitat { id = "records" }')
        eventually(lambda: run.payloads()[2:])
        assert [each["DIS_ANALOG"] for each in run.payloads()[1:3]] == [1, 2]
        assert "dead letter" not in run.log()


def test_records_resume_after_a_delta_is_filtered_out(write):
    keep = "envelope.payload.scope == 'snapshot' or envelope.payload.data['DIS_ANALOG']['1'] != 7"
    steps = f'filter {{ id = "not-seven"; expression = "{keep}" }} flattenHabitat {{ id = "records" }}'
    with Gateway(PRIMARY, snapshot([1])) as gateway, Runner(write(receiver(gateway.port) + steps)) as run:
        eventually(run.payloads)
        gateway.opening = (PRIMARY, snapshot([9]), delta({1: 10}))
        gateway.send(delta({1: 7}), delta({1: 8}))
        run.wait_for_log("number 1 did not get here")
        gateway.send(PRIMARY)
        eventually(lambda: run.payloads()[2:])
        assert [each["DIS_ANALOG"] for each in run.payloads()] == [1, 9, 10]


def test_failover_passes_over_every_kind_of_useless_endpoint(write):
    with (
        Gateway() as mute,
        Gateway(b"busy", status=503) as busy,
        Gateway(b"<html>", content_type="text/html") as website,
        Gateway(PRIMARY | {"role": "STANDBY"}, snapshot([0])) as standby,
        Gateway(PRIMARY, snapshot([1])) as falls_silent,
        Gateway(PRIMARY, snapshot([2]), delta({1: 3}), delta({5: 0}), delta({1: 0})) as faulty,
        Gateway(PRIMARY, snapshot([4])) as last,
    ):
        ports = [each.port for each in (mute, busy, website, standby, falls_silent, faulty, last)]
        with Runner(write(receiver(free_port(), *ports, more="receiveTimeoutMillis = 400"))) as run:
            assert data(run, 4)[:4] == [[[1.0]], [[2.0]], {"DIS_ANALOG": {"1": 3.0}}, [[4.0]]]
        assert last.requests[0] == {
            "username": "CONNECT",
            "heartbeatMillis": 100,
            "queries": [
                {"id": "q", "database": "SCADAMOM", "application": "SCADA", "family": "EMS", "key": "*"}
                | {"fields": [{"name": "DIS_ANALOG", "options": ""}], "options": "/RATE=0.02/TIME=UTC"}
            ],
        }


@pytest.mark.parametrize("opening", [(), (PRIMARY,)], ids=["waiting for the head", "waiting for a frame"])
def test_a_reload_ends_a_blocked_read(write, opening):
    patient = "receiveTimeoutMillis = 600000"
    with (
        Gateway(*opening) as old,
        Gateway(PRIMARY, snapshot([1])) as new,
        Runner(write(receiver(old.port, more=patient))).started() as run,
    ):
        eventually(lambda: old.requests)
        write(receiver(new.port, more=patient))
        assert data(run, 1) == [[[1.0]]]
        assert run.stop() == 0


def test_the_simulator_sends_heartbeats_and_explains_a_bad_request(write):
    port = free_port()
    address = f"http://127.0.0.1:{port}{wire.PATH}"
    with Runner(write(simulator(port))).started(), requests.Session() as session:
        session.trust_env = False
        with session.post(address, json={"username": "u", "heartbeatMillis": 10, "queries": []}, stream=True) as reply:
            lines = reply.iter_lines()
            assert [next(lines) for _ in range(3)] == [b'{"frame":"heartbeat","role":"PRIMARY"}'] * 3
        assert session.post(address, json={"username": "u"}).json() == {"error": "the request lacks `heartbeatMillis`"}
        assert session.get(address).status_code == 405


def test_mutual_tls(write, tmp_path):
    authority = Authority(tmp_path)
    write_secret(tmp_path, "mutual", caFile=authority.ca_file, certificateFile=authority.certificate_file)
    write_secret(tmp_path, "anonymous", caFile=authority.ca_file)
    port, mutual = free_port(), 'sslAuthenticationConfigKey = "mutual"'
    served = simulator(port, more=mutual)
    with Runner(write(served + receiver(port, more="useEncryptedConnection = true"))).started() as run:
        run.wait_for_log("certificate is not trusted")
        write(served + receiver(port, more='sslAuthenticationConfigKey = "anonymous"'))
        eventually(lambda: re.search("TLS failed|no complete answer", run.log()))
        assert run.payloads() == []
        write(served + receiver(port, more=mutual))
        assert data(run, 1) == [[[1.0], [2.0]]]


def test_the_documented_transport_plugin_works(write, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "habitat-protocol.md").read_text()
    write(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], "site_sampler.py")
    (tmp_path / "site_sampler-1.dist-info").mkdir()
    (tmp_path / "site_sampler-1.dist-info" / "METADATA").write_text("Name: site-sampler\nVersion: 1\n")
    (tmp_path / "site_sampler-1.dist-info" / "entry_points.txt").write_text(
        "[flowlang.habitat_transports]\nsite = site_sampler:SiteTransport\nbroken = site_sampler:Missing\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    [payload] = flow("run", write(receiver(1, more='transport = "site"')), "--once").payloads
    assert payload["data"] == [[1.5]]
    broken = flow("run", write(receiver(1, more='transport = "broken"')), "--once", code=1)
    assert "cannot load the Habitat transport `broken`" in broken.log


def test_a_group_that_has_it_as_a_member_stops_cleanly(write):
    with Gateway(PRIMARY, snapshot([1.0])) as gateway:
        path = write(f'hotBackupGroup {{ id = "samplers"\n{receiver(gateway.port)} }}')
        with Runner(path).started() as run:
            data(run, 1)
            assert run.stop() == 0
            assert "warning" not in run.log()
