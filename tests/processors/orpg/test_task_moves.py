"""A task keeps the volume in hand when it moves to another node or another id, and frees its buffer when it goes."""

import re
from contextlib import ExitStack

import pytest

from support.command import Runner, eventually, free_port, read_json_lines, replace_file
from support.http import call
from support.nats import NatsServer
from support.orpg import stamp, sweeps

FLOWS = """
    linearBuffer { id = "sweeps"; maxMessages = 2 }
    linearBuffer { id = "products" }
    adaptation { id = "tuning"; values = mapOf("gain" to param("gain", 1)) }
    flowConfig {
        id = "ingest"
        restApi { id = "api"; port = param("port", 1); path = "/in" }
        for (name in listOf("volumeTime", "elevation", "endsVolume")) {
            setExchangeProperty { id = name; propertyName = name; source = "envelope.payload.$name" }
        }
        writeToBuffer { id = "keep"; bufferId = "sweeps" }
    }
    flowConfig {
        id = "journal"
        readFromBuffer { id = "products"; bufferId = "products" }
        writeFiles { id = "out"; path = "."; outputFileName = "out.jsonl"; format = JSON_LINES; append = true }
    }
"""
BODY = """
import pathlib, time
def run(task):
    task.state["runs"] = task.state.get("runs", 0) + 1
    print("running")
    while pathlib.Path("stall").exists():
        time.sleep(0.01)
    names = [each.payload["name"] for each in task.inputs["sweeps"]]
    task.emit("list", [task.state["runs"], task.adaptation["tuning"]["gain"], *names])
"""


def task(name, buffer="products"):
    return f"""task {{ id = "{name}"; input {{ bufferId = "sweeps"; timing = ELEVATION }}; adaptationId("tuning")
        output {{ product = "list"; bufferId = "{buffer}" }}; python {{ file = "body.py" }} }}\n"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "body.py").write_text(BODY)
    (tmp_path / "a.flow").write_text(FLOWS + task("list"))
    return tmp_path / "a.flow"


def send(port, *places, pad=0):
    for volume, elevation in places:
        body = {**stamp(volume, elevation), "name": f"{volume}.{elevation}", "pad": "x" * pad}
        assert call(port, "/in", body).status == 202


def expect(path, *products):
    eventually(lambda: len(read_json_lines(path.with_name("out.jsonl"))) >= len(products), "the products")
    assert read_json_lines(path.with_name("out.jsonl")) == list(products)


def product(run, volume, gain=1):
    return [run, gain, *(f"{volume}.{elevation}" for elevation in (1, 2, 3))]


def leads(node):
    roles = re.findall(r"list: this node leads it|handing the flow `list`|list: stopped on this node", node.log())
    return roles[-1:] == ["list: this node leads it"]


@pytest.mark.parametrize("in_its_body", [False, True])
def test_another_node_finishes_the_volume_of_a_killed_one(path, tmp_path, in_its_body):
    with NatsServer(tmp_path / "nats") as server, ExitStack() as stack:
        ports = {}
        for gain in (1, 2):
            options = ("--cluster", server.url, "--state", tmp_path / f"state{gain}")
            node = stack.enter_context(Runner(path, *options, port=(port := free_port()), gain=gain)).started()
            ports[node] = port, gain
        node.wait_for_log("this node leads it")
        (leader,) = eventually(lambda: list(filter(leads, ports)), "a leader")
        (_, old_gain), ((port, new_gain),) = ports.pop(leader), ports.values()
        # Two sweeps are larger than a NATS message.
        send(port, *sweeps(1), (2, 1), (2, 2), pad=700_000)
        expect(path, product(1, 1, old_gain))
        if in_its_body:
            (tmp_path / "stall").touch()
            send(port, (2, 3))
            leader.wait_for_log("list: running", times=2)
        else:
            eventually(lambda: is_taken(server), "the task to take the sweeps")
        leader.kill()
        (tmp_path / "stall").unlink(missing_ok=True)
        send(port, *[(2, 3)][in_its_body:], *sweeps(3))
        expect(path, product(1, 1, old_gain), product(2, 2, old_gain), product(3, 3, new_gain))


def is_taken(server):
    store = server.store(None)
    try:
        return not any(store.buffer_usage(name).items for name in ("/ingest", "sweeps", "products"))
    finally:
        store.close()


def edit(stack, runner, path, port, text, while_running):
    if while_running:
        replace_file(path, text)
        runner.wait_for_log("reloaded")
    else:
        assert runner.stop() == 0
        replace_file(path, text)
        stack.enter_context(Runner(path, port=port)).started()


@pytest.mark.parametrize("while_running", [True, False])
def test_a_renamed_task_finishes_its_volume(path, while_running):
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(path, port=(port := free_port()))).started()
        send(port, *sweeps(1), (2, 1), (2, 2))
        expect(path, product(1, 1))
        edit(stack, runner, path, port, FLOWS + task("renamed"), while_running)
        send(port, (2, 3), *sweeps(3))
        expect(path, product(1, 1), product(2, 2), product(3, 3))


@pytest.mark.parametrize("while_running", [True, False])
def test_a_removed_task_holds_nobody_up(path, while_running):
    replace_file(path, FLOWS + task("list") + 'linearBuffer { id = "other" }\n' + task("more", "other"))
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(path, port=(port := free_port()))).started()
        send(port, *sweeps(1), (2, 1))
        expect(path, product(1, 1))
        edit(stack, runner, path, port, FLOWS + task("list"), while_running)
        send(port, (2, 2), (2, 3), *sweeps(3))
        expect(path, product(1, 1), product(2, 2), product(3, 3))
