"""The settings of `receiveFromHabitat`."""

from collections.abc import Iterator, Sequence
from functools import partial

from flowlang.sdk import (
    Checker,
    Context,
    Settings,
    Source,
    SourceFile,
    SourceSpec,
    Span,
    Text,
    Tls,
    block,
    call,
    setting,
    suggest,
)
from flowlang.sdk import codes as general
from flowlang.sdk.network import host_and_port
from flowlang_processors.habitat import codes
from flowlang_processors.habitat.query_table import QueryTable
from flowlang_processors.habitat.query_text import (
    Fault,
    HintedQuery,
    ProcessingHint,
    read_fields,
    read_hints,
    read_options,
)
from flowlang_processors.habitat.transport import ENTRY_POINT_GROUP, Query

_text = partial(setting, pattern=r"\S", expects="text that is not blank")
_millis = partial(setting, minimum=1, maximum=86_400_000)


class Endpoint(Settings):
    host: str = setting(
        "The Sampler's host.",
        pattern=r"^([\w-]{1,63}(\.[\w-]{1,63})*\.?|([0-9a-fA-F]*:){2}[0-9a-fA-F:.]*)$(?!\n)",
        expects="a host name or an IP address, with no scheme or port",
    )
    port: int = setting("The Sampler's port.", minimum=1, maximum=65535)

    def __str__(self) -> str:
        return host_and_port(self.host, self.port)


class HintCall(Settings):
    hint: ProcessingHint = setting("How to deliver the fields.")
    fields: Text = _text("Fields of the query, separated by commas.")


class QueryBlock(Settings):
    """Some fields of the records that a key selects."""

    id: str = _text("Unique in the processor. Each payload carries it.")
    fields: Text = setting("`<field>_<record>` names, separated by commas. Each may have options: `/DEADBAND=5%`.")
    key: str = _text("Selects the records. It goes to the Sampler as it is.")
    options: Text | None = setting("Item options such as `/RATE=10/PERIODIC`. `/TIME=UTC` is added.", default=None)
    hints: tuple[HintCall, ...] = call("processingHint", "Say how some fields are delivered. The Sampler is not told.")

    def check(self, checker: Checker) -> None:
        if options := vars(self).get("options"):  # if its type is wrong, the fields are still checked
            _report(read_options(options)[1], options, checker)
        fields, faults = read_fields(self.fields)
        _report(faults, self.fields, checker)
        for hint in self.hints:
            _report(read_hints(hint.fields, fields, False)[1], hint.fields, checker)

    def within(self, database: "DatabaseName") -> HintedQuery:
        fields, options = read_fields(self.fields)[0], read_options(self.options or "")[0]
        query = Query(self.id, database.database, database.application, database.family, self.key, fields, options)
        return HintedQuery(query, read_hints(",".join(hint.fields for hint in self.hints), fields, False)[0])


class DatabaseName(Settings):
    database: str = _text("The database, such as `SCADAMOM`.")
    application: str = _text("Its application, such as `SCADA`.")
    family: str = _text("Its family, such as `EMS`.")


class DatabaseBlock(DatabaseName):
    """The queries of one database."""

    queries: tuple[QueryBlock, ...] = block("query", "Fetch some fields of some records.")


class ReceiveFromHabitat(SourceSpec):
    """Receives a snapshot of each query from the primary Habitat Sampler, and then deltas.

    Endpoints are tried in order until a primary answers, and again when it is lost, falls silent or stops being
    primary. Each connection starts with new snapshots. GE's own wire protocol is not public: the built-in transport
    speaks flowlang's, which `habitatSimulator` or a site's gateway serves, and a plugin can replace it.
    """

    example = """
receiveFromHabitat {
    id = "habitat-data"
    username = "CONNECT"
    endpoint("127.0.0.1", 8040)
    endpoint("127.0.0.1", 8041)

    database {
        database = "SCADAMOM"
        application = "SCADA"
        family = "EMS"

        query {
            id = "feeder-power"
            fields = "DIS_ANALOG/DEADBAND=2%,ID_ANALOG,TPOFLAGS_ANALOG"
            key = "north.line.*.*.*"
            options = "/RATE=2"
            processingHint(BIT_CONTAINER, "TPOFLAGS_ANALOG")
        }
    }
}
"""

    username: str = _text("The user name that the Sampler is given.")
    endpoints: tuple[Endpoint, ...] = call("endpoint", "Add a Sampler. They are tried in this order.", required=True)
    databases: tuple[DatabaseBlock, ...] = block("database", "Add queries of one database.")
    query_files: tuple[SourceFile, ...] = call(
        "loadQueries",
        "Add the queries of a CSV file: `id;fields;database;application;family;key;options;processingHints`.",
    )
    connection_timeout_millis: int = _millis("How long an endpoint may take to accept a connection.", default=3000)
    receive_timeout_millis: int = _millis("How long a Sampler may be silent before it counts as lost.", default=10_000)
    transport: str = setting(f"A transport from the entry-point group `{ENTRY_POINT_GROUP}`.", default="http")
    use_encrypted_connection: bool = setting("Use TLS. `sslAuthenticationConfigKey` turns it on too.", default=False)
    tls: Tls | None = setting(
        "Use TLS, trusting this secret's `caFile` and showing its `certificateFile`.",
        default=None,
        name="sslAuthenticationConfigKey",
    )

    def check(self, checker: Checker) -> None:
        tables = [(file, QueryTable(file, checker)) for file in self.query_files]
        loaded = [(file, list(table.read())) for file, table in tables]
        self._loaded = [hinted for _, rows in loaded for hinted, _ in rows]
        blocks = [query for database in self.databases for query in database.queries]
        ids = [(vars(query).get("id", ""), query.span_of("id")) for query in blocks]  # one that is missing is reported
        ids += [(hinted.query.id, file.line_span(line)) for file, rows in loaded for hinted, line in rows]
        report_repeated("query id", ids, checker)
        is_unread = any(table.lost_rows for _, table in tables) or (self.is_given("query_files") and not tables)
        if not ids and not is_unread:
            help = "add a `query` inside a `database`, or `loadQueries(File(...).reader())`"
            checker.report(codes.NO_QUERIES, "this source has no queries, so it receives nothing", self.span, help)
        if self.tls and self.is_given("use_encrypted_connection") and not self.use_encrypted_connection:
            message = "`sslAuthenticationConfigKey` asks for TLS, but `useEncryptedConnection` is false"
            checker.report(general.CONFLICT, message, self.span_of("use_encrypted_connection"))
        if self.is_given("transport"):
            self._check_transport(checker)
        super().check(checker)

    def _check_transport(self, checker: Checker) -> None:
        from importlib.metadata import entry_points

        installed = sorted(entry_points(group=ENTRY_POINT_GROUP).names)
        if self.transport not in installed:
            message = f"no Habitat transport named `{self.transport}` is installed"
            checker.report(general.BAD_VALUE, message, self.span_of("transport"), suggest(self.transport, installed))

    def queries(self) -> Iterator[HintedQuery]:
        yield from (query.within(database) for database in self.databases for query in database.queries)
        yield from self._loaded

    def build(self, context: Context) -> Source:
        from flowlang_processors.habitat.source import HabitatSource

        return HabitatSource(self, context)


def _report(faults: Sequence[Fault], text: Text, checker: Checker) -> None:
    for fault in faults:
        checker.report(fault.code, fault.message, text.span(fault.start, fault.end), fault.help)


def report_repeated(kind: str, names: list[tuple[str, Span]], checker: Checker) -> None:
    first_uses: dict[str, Span] = {}
    for name, span in names:
        if name in first_uses:
            help = f"it is first used at {first_uses[name]}"
            checker.report(general.DUPLICATE_ID, f"the {kind} `{name}` is used twice", span, help)
        elif name:
            first_uses[name] = span
