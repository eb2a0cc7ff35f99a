"""Logins and TLS, against a real PostgreSQL."""

from urllib.parse import quote

import pytest

from flowlang.sdk import StartError
from support.postgresql import PASSWORD, USER
from support.secrets import Authority, write_secret

AUTH, TLS = 'authenticationConfigKey = "login"', 'sslAuthenticationConfigKey = "tls"'


def sink(url, more=""):
    return f'writeToDatabase {{ id = "archive"; url = "{url}"; table = "readings"; {more} }}'


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


def test_a_refused_login_is_one_line_and_the_flow_holds_until_the_secret_is_mended(bench, postgresql, caplog):
    write_secret(bench.folder, "login", userName=USER, password="not-the-password")
    bench.run_steps(sink(f"postgresql://{postgresql.address}/{postgresql.name}", AUTH))
    bench.send({"id": 1})
    bench.advance(2)
    [line] = warnings(caplog)
    assert line.startswith(
        f"cannot connect to postgresql://{postgresql.address}/{postgresql.name}: "
        'password authentication failed for user "flow"; trying again'
    )
    write_secret(bench.folder, "login", userName=USER, password=PASSWORD)
    bench.reload()
    assert bench.until(bench.payloads) == [{"id": 1}]


def test_a_server_that_is_down_is_one_line_with_no_password(bench, postgresql, caplog):
    postgresql.kill()
    bench.run_steps(sink(postgresql.url.replace(PASSWORD, quote(PASSWORD))))
    bench.send({"id": 1})
    bench.advance(2)
    [line] = warnings(caplog)
    assert f"{postgresql.address}/{postgresql.name}: Connection refused; trying again" in line
    assert "sesame" not in caplog.text


def test_a_client_certificate_logs_in_over_verified_tls(bench, postgresql):
    server, client = postgresql.server, bench.folder / "client.pem"
    server.authority.issue_cert("certified", common_name="certified").private_key_and_cert_chain_pem.write_to_path(
        client
    )
    client.chmod(0o600)
    write_secret(bench.folder, "tls", caFile=server.folder / "ca.pem", certificateFile=client)
    bench.run_steps(sink(f"postgresql://certified@{postgresql.address}/{postgresql.name}", TLS))
    assert bench.send({"id": 1}) == [{"id": 1}]


def test_a_server_that_another_authority_signed_is_refused(bench, postgresql, caplog):
    write_secret(bench.folder, "tls", caFile=Authority(bench.folder).ca_file)
    bench.run_steps(sink(postgresql.url, TLS))
    assert bench.send({"id": 1}) == []
    assert "certificate verify failed" in warnings(caplog)[0]


@pytest.mark.parametrize(
    ("address", "mode"),
    [("db.example/a", "verify-full"), ("db.example/a?sslmode=disable", "disable"), ("localhost/a", None)],
)
def test_a_server_on_another_machine_needs_verified_tls_unless_the_address_says_otherwise(bench, address, mode):
    pytest.importorskip("psycopg")
    from flowlang_processors.sql.postgresql_connection import connection_options

    [flow] = bench.load(bench.between_ends(sink(f"postgresql://{address}"))).plan.flows.values()
    assert connection_options(flow.steps[0]).get("sslmode") == mode


def test_a_misspelt_option_refuses_the_start(bench, postgresql):
    with pytest.raises(StartError, match="did you mean `sslmode`"):
        bench.run_steps(sink(postgresql.url + "?ssl_mode=require"))
