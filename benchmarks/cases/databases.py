"""Rows of five fields, into and out of SQLite and PostgreSQL. The server has fsync and TLS on."""

from urllib.parse import quote

from benchmarks.harness import Case
from benchmarks.inputs import READ, json_lines
from benchmarks.peers import loop, script
from support.postgresql import PASSWORD, PostgresqlServer, SqliteDatabase

METERS = 1000
KEYED = 'keyColumns = listOf("meter", "ts")'
COLUMNS = "meter text, ts bigint, kwh double precision, volts bigint, quality text"
NUMBERS = "with recursive numbers(n) as (select 0 union all select n + 1 from numbers where n + 1 < {})"
ROWS = f"select 'm' || (n % {METERS}), 1800000000 + n / {METERS}, n % 977 / 8.0, 230, 'good' from numbers"

PLAIN = [f"create table readings ({COLUMNS})"]
WITH_KEY = [f"create table readings ({COLUMNS}, primary key (meter, ts))"]
FILL = f"{NUMBERS.format('<size>')} insert into readings {ROWS}"
FILLED = [*PLAIN, FILL, "create index by_time on readings (ts)", "analyze"]
SITES = [
    "create table meters (meter text primary key, site text)",
    f"{NUMBERS.format('<size>')} insert into meters select 'm' || n, 'site ' || (n % 40) from numbers",
    "analyze",
]

CONNECT = {
    "SQLite": 'import sqlite3; db = sqlite3.connect("rows.db"); mark = "?"',
    "PostgreSQL": 'import psycopg; db = psycopg.connect("<url>"); mark = "%s"',
}
WRITE = """
from itertools import islice
names = "meter", "ts", "kwh", "volts", "quality"
rows = (tuple(map(decode(line).get, names)) for line in open("in", "rb"))
while batch := list(islice(rows, 10_000)):
    db.cursor().executemany(f"insert into readings values ({{', '.join([mark] * 5)}}) {}", batch)
    db.commit()
"""
UPDATE = "on conflict (meter, ts) do update set kwh = excluded.kwh, volts = excluded.volts, quality = excluded.quality"
RECEIVE = """
cursor = db.cursor() if mark == "?" else db.cursor("streamed")
cursor.execute("select * from readings order by {}")
names = [column[0] for column in cursor.description]
while rows := cursor.fetchmany(5000):
    for row in rows: write(encode(dict(zip(names, row))) + b"\\n")
"""
LOOK_UP = '(m["site"],) = db.execute(f"select site from meters where meter = {mark}", [m["meter"]]).fetchone()'


def row(rng, n):
    kwh = n % 977 / 8
    return {"meter": f"m{n % METERS}", "ts": 1_800_000_000 + n // METERS, "kwh": kwh, "volts": 230, "quality": "good"}


rows = json_lines(row)
sparse_rows = json_lines(lambda rng, n: dict(list(row(rng, n).items())[: 5 if n % 3 else 3]))
each_meter_once = json_lines(lambda rng, n: row(rng, n) | {"meter": f"m{n}"})


def postgresql(_folder):
    return PostgresqlServer(durable=True)


def family(system, written, looked_up):
    def case(name, usual, flow, given, peer, statements, **details):
        def prepare(trial):
            is_file = system == "SQLite"
            database = (
                SqliteDatabase(trial.folder / "rows.db")
                if is_file
                else trial.workshop.server(postgresql).new_database()
            )
            for statement in statements:
                database.sql(trial.fill(statement))
            trial.values["url"] = database.url.replace(PASSWORD, quote(PASSWORD))  # libpq would end it at its `@`

        return Case(f"{name}, {system}", usual, flow, given, peer, "rows", prepare=prepare, **details)

    def write(name, statements, settings=KEYED, conflict=UPDATE, given=rows):
        flow = f'{READ}writeToDatabase {{ id = "database"; url = "<url>"; table = "readings"; {settings} }}'
        peer = script(CONNECT[system] + WRITE.format(conflict))
        return case(f"writeToDatabase, {name}", written, flow, {"in": given}, peer, statements, output=None)

    def receive(name, column, **details):
        flow = (
            f'receiveFromDatabase {{ id = "rows"; url = "<url>"; table = "readings"; increasingColumn = "{column}" }}'
        )
        peer = script(CONNECT[system] + RECEIVE.format(column), "loop, which keeps no place")
        return case(name, 50_000, flow, {}, peer, FILLED, output=None, **details)

    lookup = """lookupFromDatabase { id = "site"; url = "<url>"; table = "meters"
        keyColumn = "meter"; keyExpr = "envelope.payload.meter" }"""
    return [
        write("insert", PLAIN, "", ""),
        write("new keys and optional fields", WITH_KEY, given=sparse_rows),
        write("the same rows again", [*WITH_KEY, FILL]),
        receive("receiveFromDatabase", "ts"),
        receive("receiveFromDatabase, all of one value", "quality", holds=True),
        case(
            "lookupFromDatabase",
            looked_up,
            READ + lookup,
            {"in": each_meter_once},
            loop(LOOK_UP, CONNECT[system]),
            SITES,
        ),
    ]


CASES = [*family("SQLite", 30_000, 20_000), *family("PostgreSQL", 15_000, 5000)]
