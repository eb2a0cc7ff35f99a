import pytest

from flowlang_processors.templates import TEMPLATES
from support.verbs import verb


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_template_is_whole_where_it_is_put(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert template in verb("new").stdout
    verb("new", template)
    assert " 0 failed" in verb("test", template).stdout
    assert not any("examples/" in path.read_text() for path in (tmp_path / template).glob("*.flow"))


def test_the_suggested_command_is_the_one_that_reads_the_sample_data(tmp_path):
    assert verb("new", "sbd", tmp_path / "a").stdout.endswith("flow run drifters.flow --once -D mail=drifters/mail\n")
    assert verb("new", "etl", tmp_path / "b").stdout.endswith("flow run etl.flow\n")


def test_nothing_is_written_if_any_file_is_there(tmp_path):
    (tmp_path / "etl-test.flow").write_text("mine")
    assert "etl-test.flow is there already" in verb("new", "etl", tmp_path, code=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_template():
    assert "did you mean `habitat`?" in verb("new", "habitt", code=2).stderr
    assert "did you mean `sbd`?" in verb("new", "Iridium", code=2).stderr
    assert "did you mean `baltrad` or `orpg`?" in verb("new", "radar", code=2).stderr


def test_an_extra_that_the_template_needs_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("flowlang.plan.checking.is_installed", lambda _: False)
    assert "First install the extra `baltrad` with `" in verb("new", "baltrad", tmp_path / "a").stdout
    assert "install" not in verb("new", "etl", tmp_path / "b").stdout.partition("\n\n")[2]


def test_tasks_give_their_products_in_written_order_however_long_each_takes(tmp_path):
    verb("new", "orpg", tmp_path)
    products = tmp_path / "radar" / "products.py"
    slow = "def composite(task):\n    __import__('time').sleep(0.5)\n"
    products.write_text(products.read_text().replace("def composite(task):\n", slow))
    assert "1 passed" in verb("test", tmp_path).stdout


def test_templates_can_share_a_folder(tmp_path):
    for template in ("etl", "opendcs", "habitat"):
        verb("new", template, tmp_path)
    verb("validate", tmp_path)
    assert "5 passed" in verb("test", tmp_path).stdout
