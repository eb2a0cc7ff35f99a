"""Four shapes of mapping, file to file."""

from benchmarks.harness import Case
from benchmarks.inputs import READ, json_lines, writing
from benchmarks.peers import loop


def meter(rng, n):
    channels = [
        {"name": f"c{c}", "readings": [{"value": round(rng.uniform(0, 9), 2), "ok": rng.random() < 0.8} for _ in "abc"]}
        for c in range(3)
    ]
    return {"meter": f"m{n}", "channels": channels}


def batch(rng, n):
    return {"id": n, "readings": [{"phase": rng.choice("ABC"), "kwh": round(rng.uniform(0, 9), 2)} for _ in range(10)]}


def interval(rng, n):
    day = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
    return {"id": n, "start": f"{day}T{rng.randint(0, 11):02}:15:00Z", "end": f"{day}T{rng.randint(12, 23)}:45:00Z"}


def event(rng, n):
    return {"point": f"st{n % 500:04}.breaker.cb{n % 9}.status", "text": f"  Trip   on feeder {rng.randint(1, 99)} "}


SHAPES = {
    "nested": (
        meter,
        """
        let #m := #input.payload
        return {"meter": #m.meter, "readings": [
            for #c in #m.channels[], #r in #c.readings[]
            where #r.ok and #r.value gt 1
            return {"channel": #c.name, "wh": #r.value * 1000}
        ]}
        """,
        """
        m = {"meter": m["meter"], "readings": [
            {"channel": c["name"], "wh": r["value"] * 1000}
            for c in m["channels"] for r in c["readings"] if r["ok"] and r["value"] > 1
        ]}
        """,
    ),
    "group-by": (
        batch,
        """
        {"id": #input.payload.id, "phases": [
            for #r in #input.payload.readings[]
            group by #phase := #r.phase
            order by #phase
            return {"phase": #phase, "count": count(#r), "total": sum(#r.kwh), "peak": max(#r.kwh)}
        ]}
        """,
        """
        groups = {}
        for r in m["readings"]:
            groups.setdefault(r["phase"], []).append(r["kwh"])
        m = {"id": m["id"], "phases": [
            {"phase": phase, "count": len(kwh), "total": sum(kwh), "peak": max(kwh)}
            for phase, kwh in sorted(groups.items())
        ]}
        """,
    ),
    "dates": (
        interval,
        """
        let #m := #input.payload, #start := dateTime(#m.start), #end := dateTime(#m.end)
        return {
            "id": #m.id,
            "day": format-dateTime(#start, "[D01].[M01].[Y0001]"),
            "hour": hours-from-dateTime(#start),
            "due": #end + dayTimeDuration("PT36H"),
            "long": #end - #start gt dayTimeDuration("PT12H")
        }
        """,
        """
        start, end = datetime.fromisoformat(m["start"]), datetime.fromisoformat(m["end"])
        m = {
            "id": m["id"],
            "day": start.strftime("%d.%m.%Y"),
            "hour": start.hour,
            "due": (end + timedelta(hours=36)).isoformat().replace("+00:00", "Z"),
            "long": end - start > timedelta(hours=12),
        }
        """,
    ),
    "strings": (
        event,
        r"""
        let #m := #input.payload, #parts := tokenize(#m.point, "\\.")
        return {
            "station": upper-case(#parts[1]),
            "number": substring(#parts[1], 3, 4),
            "path": string-join(tail(#parts), "/"),
            "text": normalize-space(lower-case(#m.text)),
            "trip": contains(#m.text, "Trip"),
            "masked": replace(#m.text, "[0-9]+", "N")
        }
        """,
        """
        parts = m["point"].split(".")
        m = {
            "station": parts[0].upper(),
            "number": parts[0][2:6],
            "path": "/".join(parts[1:]),
            "text": " ".join(m["text"].lower().split()),
            "trip": "Trip" in m["text"],
            "masked": re.sub("[0-9]+", "N", m["text"]),
        }
        """,
    ),
}
IMPORTS = "import re; from datetime import datetime, timedelta"

CASES = [
    Case(
        f"map, {name}",
        20_000,
        f'{READ}map {{ id = "mapping"; mapSpec = """{mapping}""" }}\n{writing("JSON_LINES")}',
        {"in": json_lines(make)},
        loop(body, IMPORTS),
        output="out/all",
    )
    for name, (make, mapping, body) in SHAPES.items()
]
