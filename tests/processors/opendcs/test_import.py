import pytest

from flowlang.diagnostics.render import render
from flowlang.plan.loader import load
from flowlang.sdk import PermanentError
from flowlang_processors.opendcs.importing.convert import convert
from flowlang_processors.opendcs.importing.export import read_export
from support.command import flow
from support.opendcs import goes


def platform(number, statement="2(f(s,a,4,1),x)", address=None, more=""):
    return f"""
    <Platform PlatformId="{number}"><IsProduction>true</IsProduction>
      <Site><SiteName NameType="cwms">Creek-{number}</SiteName><SiteName NameType="NWSHB5"> ST{number} </SiteName>
        <Latitude>N 42°30'00"</Latitude><Longitude>-100.25</Longitude><Description>="a", $b</Description></Site>
      <PlatformConfig ConfigName="config-{number}">
        <ConfigSensor SensorNumber="1"><SensorName>Stage</SensorName><DataType Standard="SHEF-PE" Code="HG"/>
          <RecordingMode>F</RecordingMode><RecordingInterval>00:15</RecordingInterval>
          <AbsoluteMax>1.7976931348623157E308</AbsoluteMax></ConfigSensor>
        <decodesscript scriptname="ST"><FormatStatement Label="st">{statement}</FormatStatement>
          <ScriptSensor SensorNumber="1"><UnitConverter FromUnitsAbbr="raw" ToUnitsAbbr="ft">
            <Algorithm>linear</Algorithm><A>0.01</A></UnitConverter></ScriptSensor></decodesscript>
      </PlatformConfig>
      <TransportMedium MediumType="goes-self-timed" MediumId="{address or f"CE{number:06}"}">
        <DecodesScript ScriptName="ST"/><ChannelNum>49</ChannelNum></TransportMedium>{more}
    </Platform>"""


def source(kind, argument, name="src", members=""):
    return f'<DataSource Name="{name}" Type="{kind}"><DataSourceArg>{argument}</DataSourceArg>{members}</DataSource>'


def routing(source_xml, consumer="pipe", argument="", more="", output_format="shef", name="to shef"):
    return f"""<RoutingSpec Name="{name}">{source_xml}<OutputFormat>{output_format}</OutputFormat>
        <ConsumerType>{consumer}</ConsumerType><ConsumerArg>{argument}</ConsumerArg>{more}</RoutingSpec>"""


def spec_property(name, value):
    return f'<RoutingSpecProperty PropertyName="{name}">{value}</RoutingSpecProperty>'


FILE = source("file", "filename=in.dat, lengthAdj=0")
LRGS = source("lrgs", "host=lrgs.example, username=me, password=s3cr3t!", name="main")


def export(folder, *elements):
    (path := folder / "export.xml").write_text(f"<Database>{''.join(elements)}</Database>", encoding="utf-8")
    return path


def converted(folder, *elements):
    """What is written must be valid."""
    result = convert(read_export(export(folder, *elements)))
    for name, text in result.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    assert [render(each).plain for each in load([folder]).diagnostics] == []
    return result


def test_an_export_runs_after_import(tmp_path):
    group = """<PresentationGroup Name="si"><DataPresentation><DataType Standard="SHEF-PE" Code="HG"/>
        <UnitsAbbr>m</UnitsAbbr><MaxDecimals>3</MaxDecimals></DataPresentation></PresentationGroup>"""
    entries = "".join(f'<NetworkListEntry TransportId="CE{number:06}"/>' for number in range(2, 30))
    more = '<PresentationGroupName>si</PresentationGroupName><RoutingSpecNetworkList Name="most"/>'
    more += spec_property("siteNameType", "cwms")
    elements = [*map(platform, range(1, 30)), group, f'<NetworkList Name="most">{entries}</NetworkList>']
    path, out = export(tmp_path, *elements, routing(FILE, more=more)), tmp_path / "out"
    assert "wrote 29 platforms, 1 config, 1 routing spec" in flow("import", "opendcs", path, "--out", out).text
    assert "ST7,config-1,GOES_SELF_TIMED,CE000007,ST,49,Creek-7," in (out / "platforms.csv").read_text()
    (out / "in.dat").write_bytes(goes("1000 2000", "CE000001") + goes("1000 2000", "CE000007"))
    printed = flow("run", out, "--flow", "to shef", "--once").output
    assert printed == b".E Creek-7 250508 Z DH090000 /DUS /HG/ DIN+15 /6.096/3.048 : Stage M\n"
    assert "already exists" in flow("import", "opendcs", path, "--out", out, code=1).log


def test_a_password_becomes_a_secret_that_only_its_owner_reads(tmp_path):
    done = flow("import", "opendcs", export(tmp_path, routing(LRGS)), "--out", tmp_path / "out")
    (holder,) = [each for each in (tmp_path / "out").rglob("*.*") if "s3cr3t" in each.read_text()]
    assert (holder.relative_to(tmp_path).as_posix(), holder.stat().st_mode & 0o777) == (
        "out/secrets/main.properties",
        0o600,
    )
    assert "s3cr3t" not in done.text


def test_what_cannot_be_converted_is_listed_and_the_rest_is_valid(tmp_path):
    elements = [platform(1), platform(2, "x,Nos6Min()"), platform(3, address="CE000001"), "<Equation/>"]
    elements += [routing(source("ftp", ""), name="a"), routing(FILE, output_format="dump", name="b")]
    result = converted(tmp_path, *elements, routing(FILE, more=spec_property("colour", "red"), name="c"))
    assert result.notes == [
        "config `config-2`: the script `ST` is commented out: in `st`, NOAA's tide-gauge formats are not supported",
        "platform `ST2`: the medium `CE000002` is left out: its config has no script `ST` that works",
        "platform `ST3`: the medium `CE000001` is left out: `ST1` already has it",
        "routing spec `a`: it is left out, since sources of the type `ftp` are not supported",
        "routing spec `b`: it is left out, since the output format `dump` is not supported",
        "routing spec `c`: these properties are left out: colour",
        "<equation>: 1 of these are left out, since flowlang has nothing like them",
    ]
    assert 'description = "=\\"a\\", \\$b"\n    latitude = 42.5' in result.files["sites.flow"]


MEMBER = '<DataSourceGroupMember SequenceNum="{}">{}</DataSourceGroupMember>'
SCHEDULE = """<ScheduleEntry name="hourly"><RoutingSpecName>To Shef</RoutingSpecName><Enabled>true</Enabled>
    <StartTime>01/02/2024 00:05:00</StartTime><TimeZone>CST</TimeZone>
    <RunInterval>1 hour</RunInterval></ScheduleEntry>"""


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ([routing(source("file", r"before=\001, after=\002\n"))], ['before = "\\u0001"', "lengthAdjustment = -1"]),
        (
            [
                routing(
                    source(
                        "directory", "directoryName=$DCSTOOL_USERDIR/in, fileExt=.txt, header=noheader, doneDir=done"
                    )
                )
            ],
            ['path = "${param("DCSTOOL_USERDIR", ".")}/in"', 'includeFiles("*.txt")', "MediumIdSource.FILE_NAME"],
        ),
        (
            [
                routing(
                    LRGS, more="<SinceTime>now - 2 hours</SinceTime>" + spec_property("sc:SOURCE_0000", "GOES_RANDOM")
                ),
                SCHEDULE,
            ],
            [
                'since = "now - 2 hours"',
                'every = "1 hour"; startTime = "2024-01-02T00:05:00Z"',
                '"SOURCE" to "GOES_RANDOM"',
            ],
        ),
        (
            [
                LRGS,
                routing(
                    source(
                        "hotbackupgroup",
                        "recheck=60",
                        name="group",
                        members=MEMBER.format(1, FILE) + MEMBER.format(0, '<DataSource Name="main"/>'),
                    )
                ),
            ],
            ["recheckSeconds = 60", "receiveFromLrgs", "readMessages"],
        ),
        (
            [routing(source("abstractweb", "abstractUrl=https://example.org/$SINCE, header=other, mediumId=well"))],
            ["\\$SINCE"],
        ),
        (
            [routing(source("socketstream", "host=drgs.example"), "tcpclient", "out.example:9000")],
            ["port = 5001", "sendToSocket"],
        ),
        ([routing(FILE, "pipe", "sort -k 2")], ['listOf("sort", "-k", "2")']),
        ([routing(FILE, "file", "out/$DATE(yyyyMMdd).txt")], ['fileName = "{now:yyyyMMdd}.txt"', "append = true"]),
        ([routing(FILE, "directory", "out")], ['fileName = "{site}-{time:yyyyMMddHHmmss}"']),
        ([routing(FILE, "cwms", output_format="null")], ["writeTimeSeries"]),
        (
            [routing(FILE, more=spec_property("delimiter", ";"), output_format="CsvFormatter")],
            ['formatOptions { delimiter = ";" }'],
        ),
    ],
)
def test_sources_schedules_and_consumers(tmp_path, elements, expected):
    text = converted(tmp_path, *elements).files["routing.flow"]
    assert [each for each in expected if each not in text] == []


def test_the_exports_own_tables_are_kept(tmp_path):
    units = """<EngineeringUnitList><EngineeringUnit UnitsAbbr="M"><Name>meters</Name><Family>Metric</Family>
        </EngineeringUnit><UnitConverter FromUnitsAbbr="M" ToUnitsAbbr="ft"><Algorithm>linear</Algorithm><A>3.28</A>
        </UnitConverter></EngineeringUnitList>"""
    types = """<DataTypeEquivalenceList><DataTypeEquivalence><DataType Standard="SHEF-PE" Code="HG"/>
        <DataType Standard="EPA-Code" Code="1"/></DataTypeEquivalence></DataTypeEquivalenceList>"""
    seasons = """<EnumList><Enum Name="Season"><EnumValue EnumValue="ice">
        <EditClass>12/01-00:00 03/01-00:00 EST</EditClass></EnumValue></Enum></EnumList>"""
    text = converted(tmp_path, units, types, seasons).files["tables.flow"]
    assert 'unit { id = "M"; name = "meters"; metric = true }' in text
    assert "coefficients = listOf(3.28, 0.0)" in text
    assert 'equivalent(listOf("HG", "EPA-Code:1"))' in text
    assert 'start = "12/01-00:00"' in text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<Database>\n<Platform></Database>", r"export.xml:2:\d+: this is not well-formed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "declares entities"),
    ],
)
def test_bad_xml_is_explained(tmp_path, text, reason):
    (tmp_path / "export.xml").write_text(text)
    with pytest.raises(PermanentError, match=reason):
        read_export(tmp_path / "export.xml")


def test_numbers_are_never_dropped_silently(tmp_path):
    odd = platform(1).replace("<ChannelNum>", "<TimeAdjustment>-00:05:00</TimeAdjustment><ChannelNum>")
    result = converted(tmp_path, odd.replace(">00:15<", ">15 min<").replace("0.01", "0,01"))
    assert "timeAdjustmentSeconds = -300" in result.files["platforms.flow"]
    interval, coefficient = result.notes
    assert "<platformconfig config-1> <configsensor 1>: its RecordingInterval, `15 min`, is not a number" in interval
    assert "its A, `0,01`, is not a number" in coefficient


def test_a_single_scheduled_run_is_listed(tmp_path):
    entry = "<ScheduleEntry><RoutingSpecName>to shef</RoutingSpecName><StartTime>01/01/2024</StartTime></ScheduleEntry>"
    (note,) = converted(tmp_path, routing(LRGS), entry).notes
    assert "no run interval" in note


def test_a_spec_with_a_mistake_does_not_keep_the_others_from_running(tmp_path):
    window = "<SinceTime>now</SinceTime><UntilTime>now - 1 day</UntilTime>" + spec_property("sc:CHANNEL_0000", "east")
    specs = [routing(LRGS, more=window, name="faulty"), routing(FILE), routing(LRGS, more=window, name="last")]
    out = tmp_path / "out"
    said = flow("import", "opendcs", export(tmp_path, platform(1), *specs), "--out", out).text
    assert "1 routing spec to" in said
    assert "routing spec `faulty`: it is commented out" in (out / "not-converted.txt").read_text()
    (out / "in.dat").write_bytes(goes("1000 2000", "CE000001"))
    assert flow("run", out, "--once").output.startswith(b".E ST1 ")


@pytest.mark.parametrize(
    ("written", "unit"),
    [
        ("cm", 'unit { id = "cM"; metric = true }'),
        ("Meters", 'unit { id = "M"; name = "meters"; metric = true }'),
        ("acre*ft", 'unit { id = "acre*ft" }'),
        ("mb", 'unit { id = "mb"; metric = true }'),
        ("knots", 'unit { id = "knots"; metric = true }'),
        ("feet", None),
        ("furlong", None),
    ],
)
def test_with_no_unit_table_units_are_printed_as_opendcs_does(tmp_path, written, unit):
    files = converted(tmp_path, platform(1).replace('ToUnitsAbbr="ft"', f'ToUnitsAbbr="{written}"')).files
    assert unit in files["tables.flow"] if unit else "tables.flow" not in files


def test_of_two_units_with_one_spelling_the_first_is_printed(tmp_path):
    units = "".join(f'<EngineeringUnit UnitsAbbr="{each}"/>' for each in ("FT", "ft"))
    converted(tmp_path, platform(1), f"<EngineeringUnitList>{units}</EngineeringUnitList>", routing(FILE))
    (tmp_path / "in.dat").write_bytes(goes("1000 2000", "CE000001"))
    assert flow("run", tmp_path, "--once").output.endswith(b" : Stage FT\n")


def test_what_opendcs_passes_over_is_not_carried(tmp_path):
    entry = '<DataPresentation><DataType Standard="SHEF-PE" Code="HG"/><UnitsAbbr>{}</UnitsAbbr></DataPresentation>'
    group = f'<PresentationGroup Name="twice">{entry.format("in")}{entry.format("ft")}</PresentationGroup>'
    spec = routing(FILE, more=spec_property("siteNameType", "cwms"), output_format="emit-ascii")
    files = converted(tmp_path, group, spec, '<NetworkList name="&lt;all&gt;"/>').files
    assert 'units = "in"' not in files["presentation.flow"]
    assert "siteNameType" not in files["routing.flow"]
    assert "lists.flow" not in files


def test_a_variable_sensor_keeps_its_interval(tmp_path):
    text = converted(tmp_path, platform(1).replace(">F<", ">V<")).files["configs.flow"]
    assert "RecordingMode.VARIABLE" in text
    assert "intervalSeconds = 900" in text


def test_variables_in_an_address_or_a_program_become_parameters(tmp_path):
    web = source("web", "url=https://example.org/${env.STN}/$REGION?k=${key}&amp;$format=csv&amp;a=$SINCE")
    text = converted(tmp_path, routing(web, "pipe", "$TOOLS/load -x", spec_property("key", "abc"))).files[
        "routing.flow"
    ]
    assert (
        '/${env("STN", "STN")}/${param("REGION", "REGION")}?k=${param("key", "abc")}&\\$format=csv&a=\\$SINCE"' in text
    )
    assert 'listOf("${param("TOOLS", ".")}/load", "-x")' in text
