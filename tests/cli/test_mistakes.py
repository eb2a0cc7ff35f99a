"""A newcomer's mistakes on the command line each get a way out."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.command import FLOW, ROOT, flow
from support.verbs import verb


@pytest.fixture(autouse=True)
def beside_a_starter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verb("new", "etl")


@pytest.mark.parametrize("name", ["run", "validate", "fmt", "graph"])
def test_no_path_is_given(name):
    assert "give a flow file or a folder; did you mean `etl/etl.flow`?" in verb(name, code=2).stderr


@pytest.mark.parametrize("path", [".", "etl.flow", "nowhere/mine.flow"])
def test_the_flow_is_in_a_folder_below(path):
    said = verb("validate", path, code=1).stderr
    assert "help: did you mean `etl/etl.flow`?" in said
    assert "^" not in said


def test_there_is_no_flow_anywhere(monkeypatch):
    monkeypatch.chdir("etl/files")
    assert "`flow new` writes a flow" in verb("validate", "mine.flow", code=1).stderr


@pytest.mark.parametrize(("name", "data"), [("a.csv", b"a,b\n1,2\n"), ("a.jsonl", b"{}\n{}\n"), ("a.h5", b"\x89HDF")])
def test_input_is_given_as_a_flow(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    said = verb("validate", "etl", name, code=1).stderr
    assert f"`{name}` is not a flow file" in said
    assert "not valid: 1 error" in said


@pytest.mark.parametrize("command", [("dead-letters", "list"), ("state", "list"), ("top",), ("tap", "etl.results")])
def test_the_state_is_in_a_folder_nearby(command, tmp_path, monkeypatch):
    (tmp_path / "etl" / ".flow").mkdir()
    assert "did you mean `--state etl/.flow`?" in verb(*command, code=1).stderr
    assert "did you mean `--state etl/.flow`?" in verb(*command, "--state", "etl", code=1).stderr
    monkeypatch.chdir("etl/files")
    assert "did you mean `--state ../.flow`?" in verb(*command, code=1).stderr


def test_the_state_is_another_users(tmp_path, monkeypatch):
    (tmp_path / ".flow").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.R_OK)
    assert "only the runner's user can" in verb("dead-letters", "list", code=1).stderr


def test_moving_state_leaves_all_of_it_its_owners():
    """Run as root, this is `sudo flow state move` on a service's state."""
    with TemporaryDirectory() as state:  # unlike pytest's own, it is in a folder that another user can pass through
        flow("run", "etl", "--once", "--state", state)
        owner = os.geteuid() or 65534
        for path in (Path(state), *Path(state).rglob("*")):
            os.chown(path, owner, -1)
        flow("state", "move", "etl", "renamed", "--state", state)
        assert {path.stat().st_uid for path in Path(state).rglob("*")} == {owner}


def test_a_flow_is_given_for_a_dead_letter():
    assert "`etl.flow` is not the number of a dead letter" in verb("dead-letters", "show", "etl.flow", code=2).stderr


def test_help_and_version_are_typed_as_verbs():
    assert verb("help").stdout == verb("--help").stdout
    assert verb("help", "state", "move").stdout == verb("state", "move", "--help").stdout
    assert verb("version").stdout == verb("--version").stdout


def test_an_expression_is_in_the_other_language():
    assert "add --spel" in verb("eval", "envelope.payload.a > 3", input="{}", code=1).stderr
    assert "leave out --spel" in verb("eval", "--spel", "for $n in 1 to 3 return $n", code=1).stderr
    assert "--spel" not in verb("eval", "1 +", code=1).stderr


def test_docs_finds_pages_and_settings():
    assert verb("docs", "docs/iridium.md").stdout == (ROOT / "docs" / "iridium.md").read_text()
    assert verb("docs", "schedule").stdout.startswith("schedule (source)")
    assert verb("docs", "schedule.md").stdout.startswith("# ")
    assert "a setting of `receiveFromHabitat`" in verb("docs", "loadqueries", code=1).stderr


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ('"$0" docs > /dev/full', "No space left on device"),
        ('"$0" eval "1 to 3" > /dev/full', "No space left on device"),
        ('mkdir gone; cd gone; rmdir ../gone; "$0" validate a.flow', "the working directory has been deleted"),
    ],
)
def test_the_system_refuses(script, says):
    done = subprocess.run(["sh", "-c", script, FLOW], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert says in done.stderr
