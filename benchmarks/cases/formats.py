"""Each file format, read and written."""

import gzip

from benchmarks.harness import Case
from benchmarks.inputs import folder_of, pieces, reading, readings, writing
from benchmarks.peers import each_file, loop, script

COLUMNS = 100


def wide_row(rng, n):
    return b'"Weir %d, left",%s\r\n' % (n % 500, b",".join([b"%.2f" % (rng.random() * 65 - 20) for _ in SENSORS]))


def level_row(rng, n):
    return b"ST%03d,2026-01-01T00:%02d:00Z,%.2f,%d\n" % (n % 500, n % 60, rng.random() * 9, n % 4)


def element(rng, n):
    return b'<reading id="%d"><site>ST%03d</site><stage>%.2f</stage></reading>\n' % (n, n % 500, rng.random() * 9)


def packed_readings(path, size):
    readings(path, size)
    path.write_bytes(gzip.compress(path.read_bytes(), 1))


SENSORS = [b"sensor%d" % column for column in range(1, COLUMNS)]
wide_table = pieces(wide_row, b"site,%s\r\n" % b",".join(SENSORS))
levels = pieces(level_row, b"site,time,stage,flag\n")
array = pieces(lambda rng, n: b"," * (n > 0) + reading(rng, n), b"[", b"]")
document = pieces(element, b"<readings>\n", b"</readings>\n")
small_files = folder_of(lambda rng, n: b"".join(reading(rng, n) for _ in range(10)))

FROM_CSV = """
    import csv
    for m in csv.DictReader(open("in", newline="")):
        {}
        write(encode(m) + b"\\n")
"""
TO_CSV = """
    import csv
    rows = {}
    with open(1, "w", newline="", closefd=False) as text:
        writer = csv.DictWriter(text, list(first := next(rows)), lineterminator="\\n")
        writer.writeheader(), writer.writerow(first), writer.writerows(rows)
"""
FROM_XML = """
    from xml.etree.ElementTree import iterparse
    events = iterparse("in", ("start", "end"))
    _, root = next(events)
    for event, each in events:
        if event == "end" and each.tag == "reading":
            children = {child.tag: {"_text": child.text} for child in each}
            write(encode({"reading": {"_attributes": each.attrib, **children}}) + b"\\n")
            root.clear()
"""
TO_XML = """
    from xml.sax.saxutils import escape
    write(b"<records>\\n")
    for line in open("in", "rb"):
        fields = "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in decode(line).items())
        write(f"<record>{fields}</record>\\n".encode())
    write(b"</records>\\n")
"""
TO_ARRAY = """
    for number, line in enumerate(open("in", "rb")):
        write((b",\\n" if number else b"[\\n") + encode(decode(line)))
    write(b"\\n]\\n")
"""
FROM_ARRAY = 'for m in decode(open("in", "rb").read()): write(encode(m) + b"\\n")'
COPY_LINES = 'for line in open("in"): write(line.encode())'
UNPACK = 'import gzip\nfor line in gzip.open("in"): write(encode(decode(line)) + b"\\n")'
CUT = """
    for piece in open("in", "rb").read().split(b"\\x03")[:-1]:
        write(piece.partition(b"\\x02")[2])
"""
COPY_FILES = """
    with open(f"{path.name}.new", "wb") as copy:
        copy.write(path.read_bytes()), copy.flush(), os.fsync(copy)
    os.rename(copy.name, path.name)
"""
TYPES = 'columnTypes = mapOf("stage" to NUMBER, "flag" to INTEGER)'
TYPED = 'm["stage"], m["flag"] = float(m["stage"]), int(m["flag"])'


def read(format, settings=""):
    return f'readFiles {{ id = "input"; path = "in"; format = {format}; settleSeconds = 0; {settings} }}\n'


def convert(source, target, usual, write, peer, note="", settings="", unit="records", output="out/all"):
    flow = read(source, settings) + writing(target)
    return Case(f"{source} to {target}{note}", usual, flow, {"in": write}, peer, unit, output=output)


CASES = [
    convert("JSON_LINES", "JSON_LINES", 150_000, readings, loop("")),
    convert("JSON_LINES", "JSON_LINES", 50_000, packed_readings, script(UNPACK), ", from gzip"),
    convert("JSON_LINES", "JSON", 150_000, readings, script(TO_ARRAY)),
    convert("JSON_LINES", "CSV", 50_000, readings, script(TO_CSV.format('map(decode, open("in", "rb"))'))),
    convert("JSON_LINES", "XML", 50_000, readings, script(TO_XML), output=None),
    convert("JSON", "JSON_LINES", 100_000, array, script(FROM_ARRAY, "loop, all in memory")),
    convert("CSV", "JSON_LINES", 100_000, levels, script(FROM_CSV.format(TYPED)), ", typed", TYPES),
    convert("CSV", "JSON_LINES", 10_000, wide_table, script(FROM_CSV.format("")), ", 100 columns"),
    convert("CSV", "CSV", 10_000, wide_table, script(TO_CSV.format('csv.DictReader(open("in"))')), ", 100 columns"),
    convert("XML", "JSON_LINES", 20_000, document, script(FROM_XML), settings='recordElement = "reading"'),
    convert("LINES", "LINES", 150_000, readings, script(COPY_LINES), unit="lines"),
    convert(
        "DELIMITED",
        "BYTES",
        150_000,
        pieces(lambda rng, n: b"\x02%s\x03" % reading(rng, n)),
        script(CUT, "loop, all in memory"),
        settings='startDelimiter = "\\u0002"; endDelimiter = "\\u0003"',
    ),
    convert("TEXT", "TEXT", 1000, small_files, each_file("write(path.read_text().encode())"), unit="files"),
    convert("PATH", "LINES", 1000, small_files, each_file('write(b"%s\\n" % path)'), unit="files", output=None),
    Case(
        "BYTES to BYTES, a synced file for each",
        200,
        read("BYTES") + 'writeFiles { id = "output"; path = "out"; format = BYTES }',
        {"in": small_files},
        each_file(COPY_FILES, "import os"),
        "files",
        output=None,
    ),
]
