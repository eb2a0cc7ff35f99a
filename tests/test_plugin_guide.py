import subprocess
import sys

from support.command import ROOT, flow

PLUGIN = ROOT / "examples/plugin"


def test_the_guides_plugin_installs_runs_and_passes_its_test(tmp_path, monkeypatch):
    assert (PLUGIN / "flowlang_shout.py").read_text() in (ROOT / "docs/plugins.md").read_text()
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", PLUGIN], check=True
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (tmp_path / "in.txt").write_text("high water\n")
    source = 'readFiles { id = "input"; path = "in.txt"; format = LINES }'
    (tmp_path / "a.flow").write_text(source + 'shout { id = "loud"; marks = 3 }')
    assert flow("run", tmp_path / "a.flow", "--once").payloads == ["HIGH WATER!!!"]
    assert "1 passed" in flow("test", PLUGIN).text
    assert "marks" in flow("docs", "shout").text
