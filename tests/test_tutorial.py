"""The README's first screen and the tutorial work word for word."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

from support.command import EXAMPLES, FLOW, ROOT, Runner, flow, free_port, read_json_lines, replace_file


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    return [[text for language, text in found if language == each] for each in languages]


def test_the_readmes_flow_stores_what_make_run_serves(tmp_path):
    ((plant,),), port = blocks("README.md", "kotlin"), free_port()
    usual_port = re.search(r'param\("port", (\d+)\)', (EXAMPLES / "habitat.flow").read_text())[1]
    (tmp_path / "plant.flow").write_text(plant.replace(usual_port, str(port)))
    (tmp_path / "examples" / "flows").mkdir(parents=True)
    shutil.copy(EXAMPLES / "habitat-queries.csv", tmp_path / "examples" / "flows")
    with Runner(EXAMPLES / "habitat.flow", "--state", tmp_path / "state", port=port) as sampler:
        sampler.started()
        flow("run", "plant.flow", "--once", cwd=tmp_path)
    with closing(sqlite3.connect(tmp_path / "readings.db")) as database:
        assert ("NORTH KV",) in database.execute("select ID_ANALOG from readings").fetchall()


def test_the_tutorial(tmp_path):
    commands, (stages,), (reloaded, mistake, mended) = blocks("docs/tutorial.md", "sh", "kotlin", "text")
    _, start, make_data, run, look, replay = commands
    folder = tmp_path / "flow-tutorial"

    def shell(script, cwd=folder):
        environment = {**os.environ, "HOME": str(tmp_path), "PATH": f"{FLOW.parent}:{os.environ['PATH']}"}
        return subprocess.run(["sh", "-ec", script], cwd=cwd, env=environment, capture_output=True, text=True)

    new, run_starter = start.splitlines()
    shell(new, tmp_path)
    starter = folder / run_starter.removeprefix("flow run ")
    with Runner(starter.name, cwd=folder, port=free_port()) as runner:
        runner.started()
        replace_file(starter, starter.read_text().replace("// flattenHabitat", "flattenHabitat"))
        runner.wait_for_log(reloaded)
        replace_file(starter, starter.read_text().replace("username", "usrname"))
        runner.wait_for_log(mistake)
        assert runner.stop() == 0

    (folder / "stages.flow").write_text(stages)
    assert [shell(script).returncode for script in (make_data, run, run)] == [0, 3, 0]
    assert '"stage": "n/a"' in shell(look).stdout
    (folder / "stages.flow").write_text(re.sub(r'\{"station".*\n', mended, stages))
    assert shell(replay).returncode == 0
    assert [each["metres"] for each in read_json_lines(folder / "out" / "stages.jsonl")] == [0.762, 1.24968, None]
