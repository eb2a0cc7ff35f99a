import pytest

from support.command import Runner, eventually, flow

FLOW = """
    readFiles {{ id = "input"; path = "in.jsonl"; format = JSON_LINES }}
    map {{ id = "divide"; mapSpec = "12 idiv (#input.payload.n + {})" }}
"""


@pytest.fixture
def letters(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"n": 0}\n{"n": 3}\n{"n": \n{"n": 0, "at": "ftp://op:s3cret@host/"}\n')
    (tmp_path / "a.flow").write_text(FLOW.format(0))
    done = flow("run", "a.flow", "--once", cwd=tmp_path, code=3)
    assert done.payloads == [4]
    assert "flow dead-letters list --state" in done.log
    return lambda *arguments, **options: flow("dead-letters", *arguments, cwd=tmp_path, **options)


def test_letters_are_listed_filtered_shown_and_purged(letters):
    listed = letters("list", "--json").payloads
    assert [(each["id"], each["flow"], each["processor"]) for each in listed] == [
        (1, "a", "divide"),
        (2, "a", "input"),
        (3, "a", "divide"),
    ]
    assert "in.jsonl line 3: not valid JSON" in listed[1]["error"]
    assert listed[0]["time"].endswith("Z")
    assert len(letters("list", "--error", "VALID json", "--since", "1h").output.splitlines()) == 1
    (shown,) = letters("show", "3", "--json").payloads
    assert (shown["payload"], shown["place"]) == ({"n": 0, "at": "ftp://op:***@host/"}, "a.flow:3:5")
    assert "no dead letter 9" in letters("purge", "2", "9", code=1).log
    assert "purged 2" in letters("purge", "--processor", "divide").log
    assert [each["id"] for each in letters("list", "--json").payloads] == [2]


def test_letters_are_replayed_at_the_next_run_or_while_it_runs(letters, tmp_path):
    (tmp_path / "a.flow").write_text(FLOW.format(2))
    letters("replay", "1")
    assert flow("run", tmp_path / "a.flow", "--once").payloads == [6]
    with Runner(tmp_path / "a.flow").started() as runner:
        letters("replay", "--all")
        eventually(lambda: runner.payloads() == [6])
        runner.wait_for_log("not valid JSON")
        assert runner.stop() == 0
    assert [each["processor"] for each in letters("list", "--json").payloads] == ["input"]


def test_a_name_that_a_script_left_empty_deletes_nothing(letters, tmp_path):
    assert "--error is empty" in letters("purge", "--error", "", code=2).log
    assert "has no step after" in flow("state", "discard", "a/", cwd=tmp_path, code=2).log
    assert len(letters("list", "--json").payloads) == 3


def test_a_folder_with_no_state_is_named(tmp_path):
    assert "there is no state in" in flow("dead-letters", "list", cwd=tmp_path, code=1).log
    assert list(tmp_path.iterdir()) == []
