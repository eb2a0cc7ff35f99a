"""However a file is saved, the running command follows it."""

import gc
import shutil
import threading
import time
import weakref

from flowlang.plan.loader import load
from flowlang.runtime import runner as running
from flowlang.runtime.engine import Engine, Options
from support.command import Runner, eventually, replace_file


def ticking(text):
    return f'schedule {{ id = "tick"; scheduleExpression = "* * * * * ?" }} map {{ id = "say"; mapSpec = {text} }}'


def saying(number):
    return ticking(f'"{number}"')


def by_rename(path, text):
    replace_file(path, text)


def in_place(path, text):
    path.write_text(text)


def after_a_gap(path, text):
    path.unlink()
    time.sleep(0.3)
    path.touch()
    time.sleep(0.3)
    path.write_text(text)


def by_swapping_the_folder(path, text):
    (new := path.parent.with_name("next")).mkdir()
    (new / path.name).write_text(text)
    path.parent.rename(old := path.parent.with_name("previous"))
    new.rename(path.parent)
    shutil.rmtree(old)


def test_every_way_of_saving_reloads_once(tmp_path):
    (path := tmp_path / "flows/a.flow").parent.mkdir()
    path.write_text(saying(0))
    ways = [by_rename, by_rename, by_rename, in_place, after_a_gap, by_swapping_the_folder, by_rename]
    with Runner(path, "--state", tmp_path / "state").started() as runner:
        for version, save in enumerate(ways, start=1):
            save(path, saying(version))
            runner.wait_for_log("reloaded: changed a/say (mapSpec)", times=version)
        eventually(lambda: len(ways) in runner.payloads())
        assert runner.log().count("reloaded") == len(ways)


def test_a_repointed_link_is_followed(tmp_path):
    for release in (1, 2):
        (tmp_path / f"release-{release}/flows").mkdir(parents=True)
        (tmp_path / f"release-{release}/flows/a.flow").write_text(saying(release))
    (tmp_path / "current").symlink_to("release-1")
    with Runner(tmp_path / "current/flows/a.flow", "--state", tmp_path / "state").started() as runner:
        (tmp_path / "next").symlink_to("release-2")
        (tmp_path / "next").replace(tmp_path / "current")
        eventually(lambda: 2 in runner.payloads())


def test_a_referenced_file_is_watched_even_while_it_is_missing(tmp_path):
    (tmp_path / "a.flow").write_text('include("names.flow")\n' + ticking("File(name).readText()"))
    (tmp_path / "names.flow").write_text('val name = "first.jq"')
    (tmp_path / "first.jq").write_text("1")
    with Runner(tmp_path / "a.flow").started() as runner:
        replace_file(tmp_path / "first.jq", "2")
        runner.wait_for_log("reloaded: changed")
        replace_file(tmp_path / "names.flow", 'val name = "later/second.jq"')
        runner.wait_for_log("not reloaded, because of 1 error; the old flow goes on")
        assert "error[E014]" in runner.log()
        eventually(lambda: 2 in runner.payloads())
        (tmp_path / "later").mkdir()
        (tmp_path / "later/second.jq").write_text("3")
        eventually(lambda: 3 in runner.payloads())


def test_a_file_added_to_a_folder_starts_and_a_removed_one_stops(tmp_path):
    (tmp_path / "a.flow").write_text(saying(1))
    with Runner(tmp_path).started() as runner:
        replace_file(tmp_path / "b.flow", saying(2))
        runner.wait_for_log("reloaded: added the flow b")
        (tmp_path / "a.flow").unlink()
        runner.wait_for_log("reloaded: removed the flow a")
        eventually(lambda: 2 in runner.payloads())


def test_a_replaced_plan_gives_back_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_COLLECT_EVERY_SECONDS", 0.2)
    (table := tmp_path / "names.csv").write_text("key,name\n1,first\n")
    lookup = 'lookup { id = "names"; table = File("names.csv"); keyColumn = "key"; keyExpr = "1" }'
    (path := tmp_path / "a.flow").write_text('handoff { id = "queue" }' + lookup)
    runner = running.Runner(engine := Engine(Options(tmp_path / "state")), lambda: load([path], {}))
    thread = threading.Thread(target=lambda: runner.run(load([path], {})))
    thread.start()
    try:
        eventually(lambda: runner.deployment.flows)
        replace_file(table, "key,name\n1,second\n")
        eventually(lambda: len(runner.reloads) == 1)
        step = weakref.ref(runner.deployment.plan.flows["a"].steps[0])
        gc.collect()  # it has now lived as long as a real flow's
        gc.disable()
        replace_file(table, "key,name\n1,third\n")
        eventually(lambda: step() is None, "the old table to be freed")
    finally:
        gc.enable()
        engine.stop()
        thread.join()
        engine.close()
