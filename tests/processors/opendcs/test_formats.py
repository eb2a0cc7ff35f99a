import pytest

from support.command import flow
from support.opendcs import GAUGE, goes

SITE = 'site { id = "ALDW4"; name("cwms", "Alder"); name("usgs", "0712"); latitude = 41.5; elevation = 90 }'
MESSAGE = goes("14.25 31.5 4.2 12.8")
EXPECTED = {
    "SHEF": """\
.E ALDW4 250508 Z DH084500 /DUE /HG/ DIN+15 /4.20/+/14.25 : Stage ft
.A ALDW4 250508 Z DH092140 /DUS /VB 12.80 : Battery V
""",
    "SHEFIT": """\
CE10A0F220250508091500    0 0 0 0 0 0 HG RZZ    14.250 Z -1.00 0015 0         1
CE10A0F220250508084500    0 0 0 0 0 0 HG RZZ     4.200 Z -1.00 0015 0         2
CE10A0F220250508092140    0 0 0 0 0 0 VB RZZ    12.800 Z -1.00 5005 0         1
""",
    "HUMAN_READABLE": """
Message for Platform ALDW4
                    |  Stage  | Battery |\x20
                    |   HG    |   VB    |\x20
        UTC         |   ft    |    V    |\x20
05/08/2025 08:45:00 |  4.2    |         |\x20
05/08/2025 09:00:00 | missing |         |\x20
05/08/2025 09:15:00 | 14.25   |         |\x20
05/08/2025 09:21:40 |         | 12.8    |\x20
""",
    "CSV": """\
SiteName,Date,Time,HG,VB
ALDW4,05/08/2025,08:45:00,4.2,
ALDW4,05/08/2025,09:00:00,,
ALDW4,05/08/2025,09:15:00,14.25,
ALDW4,05/08/2025,09:21:40,,12.8
""",
    "EMIT_ASCII": """\
CE10A0F2 00065 1    25128/09:15:00 14.25      I ALDW4      Stage    HG 900  I ft
CE10A0F2 00065 1    25128/08:45:00 4.2        I ALDW4      Stage    HG 900  I ft
CE10A0F2 70969 2    25128/09:21:40 12.8       I ALDW4      Battery  VB 0    I V
ZZZZ
""",
    "EMIT_ORACLE": """\
CE10A0F2 HG 1    25128/09:15:00 14.25      I ft
CE10A0F2 HG 1    25128/08:45:00 4.2        I ft
CE10A0F2 VB 2    25128/09:21:40 12.8       I V
ZZZZ
""",
    "TRANSMIT_MONITOR": "05/08/2025-09:21:40 CE10A0F2      ALDW4 G 46    19  49  0  N  N 12.80\n",
    "TS_IMPORT": """\
SET:TZ=UTC
TSID:Alder.Stage.Inst.15Minutes.0.raw
SET:UNITS=ft
2025/05/08-08:45:00,4.2,0x0
2025/05/08-09:00:00,missing,0xc0000000
2025/05/08-09:15:00,14.25,0x0
SET:TZ=UTC
TSID:Alder.Volt.Inst.0.0.raw
SET:UNITS=V
2025/05/08-09:21:40,12.8,0x0
""",
    "KISTERS_ZRXP": """\
#REXCHANGEALDW4.HG|*|TZUTC|*|RINVAL-777|*|
20250508084500 4.2
20250508090000 -777
20250508091500 14.25
#REXCHANGEALDW4.VB|*|TZUTC|*|RINVAL-777|*|
20250508092140 12.8
""",
    "HYDSTRA": """\
0712           ,       0, 20250508084500,      4.200,   1,  1,    0
0712           ,       0, 20250508091500,     14.250,   1,  1,    0
0712           ,     300, 20250508092140,     12.800,   1,  1,    0
""",
    "RAW": MESSAGE + b"\n",
}


def formatted(bench, settings, *messages, between="", definitions=GAUGE):
    steps = f'decodeMessages {{ id = "decode" }}\n{between}\nformatSamples {{ id = "format"; {settings} }}'
    return bench.start(definitions + SITE + "\n" + bench.between_ends(steps)).send(*messages or [MESSAGE])


@pytest.mark.parametrize("between", ["", 'filter { id = "all"; expression = "true" }'], ids=["direct", "as-data"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_format(bench, name, between):
    assert formatted(bench, f"outputFormat = {name}", between=between) == [EXPECTED[name]]


@pytest.mark.parametrize(
    ("zone", "options", "start"),
    [
        ("America/Chicago", "dotAOnly = true; fullShefCode = true", ".A ALDW4 250508 CD DH034500 /DUE /HGIRZZZ 4.20 "),
        ("MST", "century = true; seconds = false; useNesdisId = true", ".E CE10A0F2 20250508 MS DH0145 /DUE /HG/ "),
        ("Europe/London", 'siteNameType = "USGS"; before = "ZCZC\\n"', "ZCZC\n.E 0712 250508 Z DH084500 /DUE /HG/ "),
    ],
)
def test_shef_options(bench, zone, options, start):
    (text,) = formatted(bench, f'outputFormat = SHEF; outputTimeZone = "{zone}"; formatOptions {{ {options} }}')
    assert text.startswith(start)


def test_csv_options(bench):
    options = 'dataTypes = listOf("HG", "TA"); timeFormat = "yyyy-MM-dd\'T\'HH:mmXXX"; missing = "NA"; delimiter = ";"'
    options += "; headerEveryMessage = false; includeSiteName = false; omitTrailingBlanks = true"
    assert formatted(bench, f"outputFormat = CSV; formatOptions {{ {options} }}", goes("1 M"), goes("2")) == [
        "Date/Time;HG;TA\n2025-05-08T09:00Z;NA\n2025-05-08T09:15Z;1\n",
        "2025-05-08T09:15Z;2\n",
    ]


def test_text_from_a_message_stays_text_in_a_spreadsheet(bench):
    definitions = GAUGE.replace("x,f(s,a,4,1)", "f(s,s,20,1)")
    (text,) = formatted(bench, "outputFormat = CSV", goes("=SUM(1,2)\rx", channel=129), definitions=definitions)
    assert text.endswith(',09:15:00,"\'=SUM(1,2) x",\n')


def test_hydro_json_is_an_object_for_each_message(bench):
    (document,) = formatted(bench, "outputFormat = HYDRO_JSON")
    assert document["Alder"]["coordinates"]["latitude"] == 41.5
    stage = document["Alder"]["timeseries"]["Alder.Stage.Inst.15Minutes.0.raw"]
    assert stage["values"] == [["2025-05-08T08:45:00+0000", 4.2, 0], ["2025-05-08T09:15:00+0000", 14.25, 0]]
    assert (stage["count"], stage["max_value"]) == (2, 14.25)


def test_printed_hydro_json_keeps_each_sensors_decimals(tmp_path):
    (tmp_path / "messages.dat").write_bytes(MESSAGE)
    (tmp_path / "a.flow").write_text(f"""{GAUGE}
        presentationGroup {{ id = "fine"; presentation {{ dataType = "HG"; units = "ft"; decimals = 3 }} }}
        routingSpec {{
            id = "spec"; outputFormat = HYDRO_JSON; presentationGroup = "fine"
            readFiles {{ id = "messages"; path = "messages.dat" }}
        }}""")
    assert b'"min_value": 4.200,' in flow("run", tmp_path, "--once").output


def test_the_monitor_shows_notices_and_strangers_too(bench):
    lines = formatted(
        bench, "outputFormat = TRANSMIT_MONITOR", goes("1 2 3 12.8", code="T"), goes("", address="DD000002")
    )
    assert [line.split()[1:4] + line.split()[-1:] for line in lines] == [
        ["CE10A0F2", "ALDW4", "T", "??"],
        ["DD000002", "DD000002", "G", "??"],
    ]


def one_sensor(bench, settings, sensor, data, more="", platform=""):
    definitions = f"""
        platformConfig {{
            id = "one"
            sensor {{ number = 1; name = "Level"; {sensor} }}
            decodingScript {{ id = "script"; statement("s", "9(f(s,a,9d' ',1),x)")
                conversion {{ sensor = 1; units = "ft" }} }}
        }}
        platform {{ site = "ONE"; config = "one"; transportMedium {{ type = GOES; mediumId = "CE10A0F2" }}
            {platform} }}
        {more}"""
    group = 'presentationGroup = "group"' * ("presentationGroup" in more)
    steps = f'decodeMessages {{ id = "decode"; {group} }}\nformatSamples {{ id = "format"; {settings} }}'
    return bench.start(definitions + "\n" + bench.between_ends(steps)).send(goes(data))


def test_shefit_has_no_zero_before_the_point(bench):
    (text,) = one_sensor(bench, "outputFormat = SHEFIT", "intervalSeconds = 900", "0.5 -0.25 0 10.5 0.9999")
    assert [line[44:54].strip() for line in text.splitlines()] == [".500", "-.250", ".000", "10.500", "1.000"]


@pytest.mark.parametrize(
    ("output_format", "sensor", "part"),
    [
        ("SHEFIT", 'dataType("HGIRG"); intervalSeconds = 5400', " HG RGZ     1.000 Z -1.00 0090 "),
        ("SHEFIT", "intervalSeconds = 129600", " XX RZZ     1.000 Z -1.00 1036 "),
        ("SHEFIT", "mode = VARIABLE; intervalSeconds = 3600", " -1.00 0000 "),
        ("EMIT_ASCII", 'dataType("QR"); mode = VARIABLE; intervalSeconds = 3600', " QR 3600 I "),
        ("EMIT_ASCII", 'dataType("QR")', "CE10A0F2 00061 "),
        ("CSV", 'dataType("epa:00065"); dataType("HG")', "SiteName,Date,Time,00065\n"),
        ("HUMAN_READABLE", 'dataType("epa:00065")', "|  HG   |"),
        ("KISTERS_ZRXP", 'dataType("cwms:Stage")', "#REXCHANGEONE.Stage|"),
        ("HYDSTRA", 'dataType("epa:70969")', ",     300, "),
    ],
)
def test_codes_and_intervals_are_as_opendcs_prints_them(bench, output_format, sensor, part):
    (text,) = one_sensor(bench, f"outputFormat = {output_format}", sensor, "1")
    assert part in text


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ('outputFormat = SHEFIT; formatOptions { siteNameType = "usgs" }', "TAIL    2025"),
        ("outputFormat = EMIT_ORACLE", "TAIL     HG 1    25128/"),
        (
            'outputFormat = EMIT_ORACLE; formatOptions { dataTypeStandard = "epa"; timeFormat = "HH" }',
            "TAIL     00065 1    09 ",
        ),
    ],
)
def test_a_sensor_at_another_site(bench, settings, start):
    (text,) = one_sensor(bench, settings, 'dataType("HG")', "1", platform='sensor { number = 1; site = "TAIL" }')
    assert text.startswith(start)


def test_a_csv_delimiter_leaves_the_time_in_one_column(bench):
    (text,) = one_sensor(bench, 'outputFormat = CSV; formatOptions { delimiter = "|" }', 'dataType("HG")', "1")
    assert text == "SiteName|Date/Time|HG\nONE|05/08/2025,09:21:40|1\n"


def test_kisters_gets_nothing_of_a_message_with_no_values(bench):
    assert one_sensor(bench, "outputFormat = KISTERS_ZRXP", 'dataType("HG")', "M M") == []


@pytest.mark.parametrize(
    ("output_format", "sensor", "part"),
    [
        ("EMIT_ORACLE", 'dataType("HG"); dataType("cwms:Stage")', " 30.5       I cm"),
        ("EMIT_ORACLE", 'dataType("epa:00065")', " 1.0000     I ft"),
        ("SHEF", 'dataType("HG"); dataType("cwms:Stage")', "/HG 30.480 : Level cm"),
    ],
)
def test_a_group_applies_its_first_entry_for_a_sensors_own_types(bench, output_format, sensor, part):
    group = """presentationGroup {
        id = "group"
        presentation { dataType = "cwms:Stage"; units = "cm"; decimals = 1 }
        presentation { dataType = "HG"; units = "in"; decimals = 3 }
    }"""
    (text,) = one_sensor(bench, f"outputFormat = {output_format}", sensor, "1", group)
    assert part in text


def test_hydro_json_has_the_sites_properties(bench):
    site = 'site { id = "ONE"; property("PUBLIC_NAME", "One Creek"); property("vertical_datum", "NAVD88") }'
    (document,) = one_sensor(bench, "outputFormat = HYDRO_JSON", 'dataType("HG")', "1", site)
    assert (document["ONE"]["name"], document["ONE"]["elevation"]["datum"]) == ("One Creek", "NAVD88")
