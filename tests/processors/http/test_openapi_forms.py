"""Text from a form or an address takes the type that the OpenAPI file gives it, however that is written."""

from support.command import free_port
from support.http import call

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
API = """
openapi: 3.0.3
paths:
  /readings:
    post:
      parameters:
        - {name: channel, in: query, schema: {enum: [1, 2]}}
        - {name: depths, in: query, schema: {allOf: [{type: array, items: {type: number}}]}}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              allOf:
                - {properties: {level: {type: number}, site: {type: string}}}
                - {properties: {pump: {type: boolean}}}
"""


def test_types_are_found_in_combined_schemas_and_in_enums(bench):
    (bench.folder / "api.yaml").write_text(API)
    source = f'restApi {{ id = "intake"; port = {(port := free_port())}; apiSpecId = File("api.yaml") }}'
    bench.start(f'flowConfig {{ id = "api"; exchangePattern = RequestResponse; {source} }}')
    answer = call(port, "/readings?channel=2&depths=1&depths=2.5", b"level=1.5&site=007&pump=true", FORM)
    assert answer.json == {"level": 1.5, "site": "007", "pump": True}
    assert "the query parameter `channel`" in call(port, "/readings?channel=3", b"level=1", FORM).error
