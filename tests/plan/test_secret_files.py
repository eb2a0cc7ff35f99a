import pytest

from flowlang.plan.files import Files
from flowlang.sdk import Mistake, SourceFile, Span
from flowlang_processors.opendcs.importing.ends import Secrets


def read(folder, text):
    (folder / "secrets").mkdir()
    (folder / "secrets/db.properties").write_text(text)
    return Files().secret_properties("db", Span(SourceFile(folder / "a.flow", ""), 0, 0))[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("s3cret \t", "s3cret"),
        (r"s3cret\ ", "s3cret "),
        (r'\"s3cret"', '"s3cret"'),
        (r"s3\\cret", r"s3\cret"),
        ("s3\\\n  cret", "s3cret"),
        ('"s3" cret', '"s3" cret'),
    ],
)
def test_a_password_is_what_was_meant(tmp_path, written, meant):
    assert read(tmp_path, f"# C:\\docs\npassword = {written}\n") == {"password": meant}


@pytest.mark.parametrize(
    ("written", "says"), [('"s3cret"', "quotes"), ("'s3cret' ", "quotes"), (r"s3\cret", "backslash")]
)
def test_a_doubtful_password_is_refused_and_not_shown(tmp_path, written, says):
    with pytest.raises(Mistake, match=f"{says} on line 2") as raised:
        read(tmp_path, f"userName=flow\npassword={written}\n")
    assert "cret" not in str(raised.value).replace("secret", "")


@pytest.mark.parametrize("password", ['"s3cret"', r"s3\cret ", " ", "a='b'", "pä#ss"])
def test_an_imported_password_is_read_back(tmp_path, password):
    secrets = Secrets()
    secrets.keep("db", {"password": password})
    assert read(tmp_path, *secrets.files.values()) == {"password": password}
