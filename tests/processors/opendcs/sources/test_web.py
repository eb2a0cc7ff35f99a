import gzip

import pytest

from support.bench import NOW
from support.command import flow
from support.http import Backend
from support.lrgs import goes, numbers
from support.secrets import write_secret

LAKES = 'networkList { id = "lakes"; mediumId("north"); mediumId("south") }'


@pytest.fixture
def site():
    with Backend(lambda request: (200, {}, b"4.2\n")) as backend:
        yield backend


def text(site, path, settings="", before=""):
    source = f'readFromWeb {{ id = "page"; url = "{site.address}{path}"; {settings} }}'
    return f'{before}\n{source}\ncollect {{ id = "output" }}'


def targets(site):
    return [request.target for request in site.requests]


def rest(bench):
    feed = bench.deployment.flows["test"].worker.feed
    bench.until(lambda: feed.ask_at > bench.clock.now() + 2)


def test_only_what_is_new_on_a_page_is_delivered(bench, site):
    page = [0, 1, 1]
    site.answer = lambda request: (200, {}, b"junk\n" + b"\n".join(goes(number, NOW) for number in page))
    bench.start(text(site, "/latest"))
    rest(bench)
    page[:] = [1, 1, 1, 2]
    bench.restart()
    rest(bench)
    page.append(3)
    bench.advance(900)
    bench.until(lambda: len(bench.payloads()) == 6)
    assert numbers(bench.payloads()) == [0, 1, 1, 1, 2, 3]
    (error,) = bench.errors()
    assert f"{site.address}/latest: byte 1 starts 4 bytes" in error


def test_variables_are_filled_in_and_ids_stay_text(bench, site):
    odd = 'networkList { id = "odd"; mediumId("a/b?c&d=#é"); mediumId(".."); mediumId("{SINCE}") }'
    settings = """networkList("odd"); since = "now - 1 day"; framing { header = NONE }
        sinceFormat = "yyyy-MM-dd HH:mmXXX"; sinceTimeZone = "Europe/Berlin" """
    bench.start(text(site, r"/\$DATE(yyyy/MM)/\$MEDIUMID?from=\${SINCE}&to={until}&\$top=1", settings, odd))
    rest(bench)
    query = "?from=2027-01-14%2009:00%2B01:00&to=2027-01-15%2009:00%2B01:00&$top=1"
    assert targets(site) == [f"/2027/01/a%2Fb%3Fc%26d%3D%23%C3%A9{query}", f"/2027/01/%7BSINCE%7D{query}"]
    assert [each.envelope.properties["mediumId"] for each in bench.collected["output"]] == ["a/b?c&d=#é", "{SINCE}"]


def test_a_failed_page_does_not_stop_the_others_and_its_gap_is_made_up(bench, site, caplog):
    settings = """networkList("lakes"); since = "now - 1 hour"; sinceFormat = "HH"; framing { header = NONE }
        runSchedule { every = "2 hours" }"""
    bench.start(text(site, "/{MEDIUMID}/{SINCE}-{UNTIL}", settings, LAKES))
    rest(bench)
    site.answer = lambda request: 503 if request.target == "/north/08-10" else (200, {}, b"4.3\n")
    for count in (4, 6):
        bench.advance(7200)
        bench.until(lambda count=count: len(site.requests) == count)
        rest(bench)
    assert targets(site)[2:] == ["/north/08-10", "/south/08-10", "/north/08-12", "/south/10-12"]
    assert "for `north` answered 503 Service Unavailable; the next run asks again" in caplog.text


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n4.", "no complete answer"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**6))), "larger than `maxResponseBytes` (1,000)"),
        ((429, {"Retry-After": "30"}, b""), "429 Too Many Requests"),
    ],
)
def test_part_of_a_page_is_never_delivered(bench, site, caplog, answer, words):
    site.answer = lambda request: answer if len(site.requests) == 1 else (200, {}, b"4.2")
    bench.start(text(site, "/level?key=hidden", "maxResponseBytes = 1000; framing { header = NONE }"))
    bench.until(lambda: words in caplog.text)
    bench.advance(61)
    assert bench.until(bench.payloads) == [b"4.2"]
    assert "hidden" not in caplog.text


def test_requests_are_spaced_out_and_carry_the_secret(bench, site):
    write_secret(bench.folder, "site", token="open-sesame")
    times = []
    site.answer = lambda request: times.append(bench.clock.now()) or (200, {}, b"")
    settings = 'networkList("lakes"); maxRequestsPerMinute = 2; authenticationConfigKey = "site"'
    bench.start(text(site, "/{MEDIUMID}", settings, LAKES))
    bench.until(lambda: len(times) == 2)
    assert times[1] >= NOW + 30
    assert site.requests[1].headers["Authorization"] == "Bearer open-sesame"


def test_once_does_not_end_as_if_it_had_read_a_missing_page(tmp_path, site):
    path = tmp_path / "web.flow"
    block = text(site, "/{MEDIUMID}", 'networkList("lakes"); framing { header = NONE }', LAKES)
    path.write_text(block.rpartition("\n")[0])
    site.answer = lambda request: 404 if request.target == "/north" else (200, {}, b"4.2")
    assert len(flow("run", path, "--once", code=3).payloads) == 1
    site.answer = lambda request: 404
    assert "404 Not Found, and 1 more page(s) failed" in flow("run", path, "--once", code=1).log


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("ftp://a/b", "is not HTTP"),
        ("http://{SINCE}.a/b", "names no server"),
        ("http://a/{MEDIUMID}", "no network list"),
        ("http://a/{SINSE}", "did you mean `SINCE`"),
        (r"http://a/\$DATE(qq)", "is not a part of a time"),
    ],
)
def test_mistakes(bench, url, words):
    (mistake,) = bench.mistakes(f'readFromWeb {{ id = "page"; url = "{url}" }}')
    assert words in mistake
