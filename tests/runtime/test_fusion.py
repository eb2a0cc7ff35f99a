import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.bench import Bench
from support.command import read_json_lines

STEPS = [
    ("filter", "expression = \"envelope.payload.quality == 'good'\""),
    ("filter", 'expression = "envelope.payload.value != null and envelope.payload.value > 0"'),
    ("map", 'mapSpec = """{"value": #input.payload.value * 1.8 + 32, "quality": #input.payload.quality}"""'),
    ("map", 'mapSpec = """let #m := #input.payload return {"quality": lower-case(#m.quality), "parts": #m.parts}"""'),
    ("map", 'mapSpec = """for #part in #input.payload.parts[] return {"value": #part}"""'),
    ("map", 'mapSpec = """#input.payload[#input.payload.value]"""'),
    ("map", 'mapSpec = """{"value": #input.stash.kept, "quality": #input.exchangeProperties."counter.seen"}"""'),
    ("map", 'mapSpec = """{"quality": #input.payload.quality || "!", "value": -#input.payload.value div 2}"""'),
    ("map", 'mapSpec = """let #m := #input.payload return if (#m.value > 1.5) then upper-case(#m.quality) else ()"""'),
    ("setPayload", 'source = "{value: envelope.payload.value + 1, quality: envelope.payload.quality.length()}"'),
    ("saveToStash", 'key = "kept"; source = "envelope.payload.value"'),
    ("incrementCounter", 'counterId = "seen"'),
    ("setPayload", 'source = "envelope.payload.parts"'),
    ("split", ""),
]
SINKS = {
    "messages": 'collect { id = "output" }',
    "file": 'writeFiles { id = "out"; path = "."; outputFileName = "out.jsonl"; format = JSON_LINES; append = true }',
}
USUAL_LINES = ['{"value": 2.5, "quality": "good", "parts": [1]}', '{"value": 3, "quality": "good", "parts": []}']
FAULTY_LINES = ['{"value": ', '{"value": 1e999}', '{"value": 2.5, "other": 1e999}', '{"value": 1, "other": "\udcb0C"}']
values = st.none() | st.booleans() | st.integers(-5, 10**20) | st.floats(-1e9, 1e9) | st.sampled_from(["good", "GOOD"])
fields = {"value": values, "quality": values, "parts": st.lists(values, max_size=3), "other": values}
lines = (st.fixed_dictionaries({}, optional=fields) | values).map(json.dumps) | st.sampled_from(FAULTY_LINES)


def outcome(folder, steps, sink, fuse):
    folder.mkdir()
    bench = Bench(folder)
    source = f'readFiles {{ id = "input"; path = "{folder.parent}/in.jsonl"; format = JSON_LINES }}'
    blocks = "\n".join(f'{name} {{ id = "step{number}"; {rest} }}' for number, (name, rest) in enumerate(steps))
    bench.start(f"{source}\n{blocks}\n{sink}", once=True, fuse=fuse)
    messages = [
        (repr(payload), each.properties, each.stash, each.fragment) for payload, each in bench.collected["output"]
    ]
    letters = sorted((letter.processor, letter.error.replace(folder.name, "")) for letter in bench.letters())
    counts = bench.deployment.tallies["test"].by_step
    bench.stop()
    return messages, [path.read_bytes() for path in folder.glob("out.jsonl")], letters, counts


@pytest.mark.parametrize("sink", SINKS.values(), ids=SINKS)
@settings(suppress_health_check=[HealthCheck.too_slow])
@given(steps=st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), input_lines=st.lists(lines, min_size=1))
def test_fused_steps_give_what_separate_steps_give(tmp_path_factory, sink, steps, input_lines):
    folder = tmp_path_factory.mktemp("fusion")
    (folder / "in.jsonl").write_text(
        "".join(line + "\n" for line in [*USUAL_LINES, *input_lines]), errors="surrogateescape"
    )
    assert outcome(folder / "with-fusion", steps, sink, True) == outcome(folder / "without", steps, sink, False)


def test_encoded_messages_keep_their_order_and_their_places_through_an_outage(bench, tmp_path):
    lines = [json.dumps({"n": n}) if n % 7 else "{" for n in range(50)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    (blocker := tmp_path / "out").touch()
    bench.start(f"""
        readFiles {{ id = "input"; path = "{tmp_path}/in.jsonl"; format = JSON_LINES; settleSeconds = 0 }}
        filter {{ id = "some"; expression = "envelope.payload.n % 3 != 0" }}
        map {{ id = "shape"; mapSpec = "{{n: #input.payload.n}}" }}
        writeFiles {{ id = "out"; path = "{blocker}"; outputFileName = "all"; format = JSON_LINES; append = true }}""")
    bench.advance(5)
    blocker.unlink()
    bench.advance(120)
    assert read_json_lines(blocker / "all") == [{"n": n} for n in range(50) if n % 7 and n % 3]
    failed = {letter.error.partition(":")[0]: letter.processor for letter in bench.letters()}
    assert failed == {f"in.jsonl line {n + 1}": "input" for n in range(0, 50, 7)}
