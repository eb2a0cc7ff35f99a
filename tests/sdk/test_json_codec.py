import pytest

from flowlang.sdk import PermanentError, parse_json


@pytest.mark.parametrize(
    ("text", "says"), [(" \n", "it is empty"), ("```json\n1\n```", "Markdown fence"), ('{"a":\xa01}', "no-break space")]
)
def test_pasted_json_names_its_fault(text, says):
    with pytest.raises(PermanentError, match=says):
        parse_json(text.encode())
