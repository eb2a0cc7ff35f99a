"""Flows that call other systems: HTTP, a socket, and file servers."""

from benchmarks.cases.formats import small_files
from benchmarks.harness import Case
from benchmarks.inputs import READ, READINGS, flows, writing
from benchmarks.peers import loop, script
from support.file_servers import PASSWORD, USER, Server, write_ssh_key
from support.lrgs import TcpServer

ECHO = flows(echo='exchangePattern = RequestResponse\nrestApi { id = "api"; port = <port>; path = "/" }')
POST = 'm = session.post("http://127.0.0.1:<port>/", json=m).json()'
SEND = """
    import socket
    with socket.create_connection(("127.0.0.1", <server>)) as connection, connection.makefile("wb") as stream:
        for line in open("in", "rb"): stream.write(encode(decode(line)) + b"\\n")
"""
FETCH = {
    "SFTP": f"""
        import paramiko
        (transport := paramiko.Transport(("127.0.0.1", <server>))).connect(None, "{USER}", "{PASSWORD}")
        client = transport.open_sftp_client()
        for name in sorted(client.listdir("in")): client.getfo(f"in/{{name}}", output)
    """,
    "FTP": f"""
        import ftplib
        (client := ftplib.FTP()).connect("127.0.0.1", <server>), client.login("{USER}", "{PASSWORD}"), client.cwd("in")
        for name in sorted(client.nlst()): client.retrbinary(f"RETR {{name}}", write)
    """,
}


class Drain(TcpServer):
    def serve(self, connection):
        while connection.recv(2**20):
            pass


def fetching(protocol, usual):
    def prepare(trial):
        home, arguments = (trial.folder / "in").resolve().parent, []
        if not (home / "in").exists():
            (home / "in").symlink_to("input")
        if protocol == "SFTP":
            import paramiko

            arguments = [key := write_ssh_key(trial.folder / "key"), key]
            trial.values["key"] = paramiko.PKey.from_path(key).fingerprint
        trial.callback((server := Server(protocol.lower(), home, *arguments)).kill)
        trial.values["server"] = server.port

    key = 'hostKeyFingerprint = "<key>"' * (protocol == "SFTP")
    flow = f"""readFiles {{ id = "input"; path = "in"; protocol = {protocol}; host = "127.0.0.1"; port = <server>
        authenticationConfigKey = "login"; settleSeconds = 0; {key} }}\n{writing("BYTES")}"""
    given = {"in": small_files, "secrets/login.properties": f"userName={USER}\npassword={PASSWORD}\n"}
    peer = script(FETCH[protocol])
    return Case(f"readFiles over {protocol}", usual, flow, given, peer, "files", prepare=prepare, output="out/all")


CASES = [
    Case(
        "restRequest",
        400,
        READ + 'restRequest { id = "call"; address = URL("http://127.0.0.1:<port>/"); defaultMethod = POST }',
        {**READINGS, "echo.flow": ECHO},
        loop(POST, "import requests; session = requests.Session(); session.trust_env = False"),
        prepare=lambda trial: trial.beside("run echo.flow"),
        output=None,
    ),
    Case(
        "sendToSocket",
        150_000,
        READ + 'sendToSocket { id = "send"; host = "127.0.0.1"; port = <server> }',
        READINGS,
        script(SEND),
        prepare=lambda trial: trial.values.update(server=trial.enter_context(Drain()).port),
    ),
    fetching("SFTP", 100),
    fetching("FTP", 200),
]
