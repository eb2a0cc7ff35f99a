import json

import pytest
import yaml

from support.command import free_port
from support.http import call

PORT = free_port()
API = """
openapi: 3.0.3
info: {title: Gauges, version: 2027-01-01}
servers:
  - url: "https://gauges.example/{version}"
    variables: {version: {default: v1}}
paths:
  /stations/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      parameters:
        - {name: depths, in: query, explode: false, schema: {type: array, items: {type: number}}}
        - {name: X-Site, in: header, required: true, schema: {type: string, maxLength: 3}}
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Reading"}
          application/x-www-form-urlencoded:
            schema: {$ref: "#/components/schemas/Reading"}
      responses:
        200:
          content:
            application/json:
              schema: {required: [pump]}
components:
  schemas:
    Reading:
      type: object
      required: [serial, level]
      properties:
        serial: {type: string, readOnly: true}
        level: {type: number, nullable: true, minimum: 0, exclusiveMinimum: true}
        pump: {enum: [ON, OFF]}
        time: {type: string, format: date-time}
        earlier: {type: array, items: {$ref: "#/components/schemas/Reading"}}
"""


def flow(bench, api=API, more=""):
    (bench.folder / "api.yaml").write_text(api)
    source = f'restApi {{ id = "intake"; port = {PORT}; apiSpecId = File("api.yaml"); {more} }}'
    return f'flowConfig {{ id = "api"; exchangePattern = RequestResponse; {source} }}'


def test_requests_that_fit_are_served(bench):
    bench.start(flow(bench))
    reading = {"level": None, "pump": "ON", "earlier": [{"level": 1}]}
    assert call(PORT, "/v1/stations/007", reading).json == reading
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert call(PORT, "/v1/stations/7", b"level=1.5", form).json == {"level": 1.5}
    assert call(PORT, "/v1/stations/7?depths=1,2.5", headers={"X-Site": "a"}).status == 200


@pytest.mark.parametrize(
    ("path", "arguments", "status", "words"),
    [
        ("7", {"body": {}}, 400, 'lacks the field "level"'),
        ("7", {"body": {"level": 1, "earlier": [{"level": 0}]}}, 400, "`earlier[0].level` must be more than 0"),
        ("7", {"body": {"level": 1, "time": "noon"}}, 400, "date-time"),
        ("7", {"method": "POST"}, 400, "needs a body"),
        ("7", {"body": b"a", "headers": {"Content-Type": "text/plain"}}, 415, "must be application/json or"),
        ("weir", {"body": {"level": 1}}, 400, "the path parameter `id`"),
        ("7", {}, 400, "the header parameter `X-Site` is missing"),
        ("7?depths=1,deep", {"headers": {"X-Site": "a"}}, 400, "`[1]` must be a number"),
        ("7", {"method": "DELETE"}, 405, "use GET, POST"),
        ("7/other", {}, 404, "nothing is served"),
    ],
)
def test_a_request_that_does_not_fit_is_explained(bench, path, arguments, status, words):
    bench.start(flow(bench))
    answer = call(PORT, f"/v1/stations/{path}", **arguments)
    assert answer.status == status
    assert words in answer.error


def test_a_response_that_does_not_fit_is_not_sent(bench, caplog):
    bench.start(flow(bench, more='path = "/"; validateResponse = true'))
    assert call(PORT, "/stations/7", {"level": 1, "pump": "OFF"}).status == 200
    assert call(PORT, "/stations/7", {"level": 1}).status == 500
    assert 'lacks the field "pump"' in caplog.text


def test_editing_the_file_changes_the_checks_and_json_will_do(bench):
    bench.start(flow(bench))
    assert call(PORT, "/v1/stations/7", {"level": 5}).status == 200
    document = yaml.safe_load(API.replace("minimum: 0", "minimum: 10"))
    bench.reload(flow(bench, json.dumps(document, default=str, indent="\t")))
    assert call(PORT, "/v1/stations/7", {"level": 5}).status == 400


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("openapi: 3.0.3", "swagger: '2.0'", 1, "convert a Swagger 2 file"),
        ("    post:", "   post:", 15, "not valid YAML"),
        ("schemas/Reading", "schemas/Readings", 20, "did you mean `Reading`?"),
        ("#/components/schemas/Reading", "other.yaml#/Reading", 20, "within this file"),
        ("type: object", "type: objct", 31, "`type` cannot have this value"),
        ("type: object", "$ref: '#/components/schemas/Reading'", 20, "lead only to each other"),
        ("      - {name: id", "      x: {name: id", 9, "`parameters` must be a list"),
        ("in: header", "in: body", 14, "a parameter needs"),
    ],
)
def test_a_mistake_in_the_file_is_placed(bench, old, new, line, words):
    (mistake,) = bench.mistakes(flow(bench, API.replace(old, new)))
    assert f"api.yaml:{line}:" in mistake
    assert words in mistake


@pytest.mark.parametrize(
    ("api", "says"),
    [
        (API.replace("    post:", "    get:"), "`get` is given twice"),
        (API.replace("  /stations", "\t/stations"), "not tabs"),
        (API.replace("openapi: ", "openapi:\xa0"), "no-break space"),
        (f"```yaml{API}```", "Markdown fence"),
        ('// Gauges\n{\n"openapi": "3.1.0"}', "starts no comment"),
    ],
    ids=lambda value: "api" if "openapi" in value else value,
)
def test_a_mistyped_file_names_the_cause(bench, api, says):
    (mistake,) = bench.mistakes(flow(bench, api))
    assert says in mistake
