"""The ORPG: Level II volumes, and tasks in Python and FORTRAN.

The generated volumes are much smaller than real ones. Set LEVEL2_FILE to time the example on a real one too.
"""

import os
from functools import cache

from benchmarks.harness import Case
from benchmarks.inputs import READ, READ_FOLDER, START, flows, folder_of, json_lines, pieces
from flowlang.sdk import iso_time

TASKS = "tasks in step, each in its own process"
PYTHON_TASK = (
    flows(
        feed=READ
        + """setExchangeProperty { id = "time"; propertyName = "volumeTime"; source = "envelope.payload.time" }
        writeToBuffer { id = "keep"; bufferId = "rain" }"""
    )
    + """
    linearBuffer { id = "rain" }
    adaptation { id = "limits"; values = mapOf("floor" to 0.5) }
    productRequest { id = "always"; product = "wet" }
    task { id = "count"; input { bufferId = "rain" }; output { product = "wet" }
        adaptationId("limits"); python { file = "count.py" } }
    """
)
BODY = """
def run(task):
    task.emit("wet", sum(mm > task.adaptation["limits"]["floor"] for mm in task.inputs["rain"][0].payload["mm"]))
"""
ROUTINE = """      SUBROUTINE S%d__STEP (N, USED)
$INCLUDE BIAS.INC/G,**BIASADP (NLIST)
      INTEGER N, USED
      USED = Y'00000000'                ;a bit for each gauge
X     WRITE (*,*) N
      IF (N .GE. MIN_PAIRS)
     $  CALL BSET (USED, N - 1)
      END
"""


@cache
def sweeps():
    from flowlang_processors.orpg.radar.storm import scan

    return scan(0)


def volume(_rng, n):
    from flowlang_processors.orpg.radar.level2 import Site
    from flowlang_processors.orpg.radar.writing import write_chunks

    return b"".join(write_chunks("DEMO", START + 300 * n, Site(35.0, -100.0, 600, 21), sweeps()))


def example(name, usual, given, path):
    command = f"run a.flow --once -Din={path} -Dout=out"
    return Case(name, usual, 'include("<examples>/radar.flow")', given, TASKS, "volumes", command, says="journal: ")


VOLUMES = {"in": folder_of(volume)}
rain = json_lines(lambda rng, n: {"time": iso_time(START + 300 * n), "mm": [rng.randrange(90) / 10 for _ in range(6)]})
CASES = [
    example("radar, three products", 3, VOLUMES, "in"),
    *([example("radar, a real volume", 0, {}, os.environ["LEVEL2_FILE"])] if "LEVEL2_FILE" in os.environ else []),
    Case(
        "parseNexrad",
        3,
        READ_FOLDER + 'parseNexrad { id = "parse" }\nsetPayload { id = "angle"; source = "envelope.payload.angle" }',
        VOLUMES,
        "no loop reads Level II",
        "volumes",
    ),
    Case(
        "simulateNexrad",
        0,
        'simulateNexrad { id = "storm" }\nwriteFiles { id = "archive"; path = "out" }',
        {},
        "it is a stand-in",
    ),
    Case("task in Python", 300, PYTHON_TASK, {"in": rain, "count.py": BODY}, TASKS, "volumes"),
    Case(
        "task in FORTRAN",
        200,
        'include("<examples>/fortran.flow")',
        {"in/rainfall.jsonl": rain, "in/gauges.jsonl": rain},
        TASKS,
        "volumes",
        "run a.flow --once -Din=in",
        says="gauge-bias: {size:,} read",
    ),
    Case(
        "flow ftnpp",
        1000,
        "",
        {"in.ftn": pieces(lambda _, n: (ROUTINE % n).encode())},
        "only flowlang reads this",
        "routines",
        "ftnpp in.ftn -I <examples>/fortran",
        says="",
        holds=True,
    ),
]
