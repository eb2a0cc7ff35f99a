"""Flows that call other systems: HTTP, a socket, and file servers. S3 is moto."""

import shutil
from functools import partial

from benchmarks.cases.formats import small_files
from benchmarks.harness import Case
from benchmarks.inputs import READ, READ_FOLDER, READINGS, flows, writing
from benchmarks.peers import each_file, loop, script
from support.file_servers import PASSWORD, USER, Server, write_ssh_key
from support.lrgs import TcpServer

ECHO = flows(echo='exchangePattern = RequestResponse\nrestApi { id = "api"; port = <port>; path = "/" }')
POST = 'm = session.post("http://127.0.0.1:<port>/", json=m).json()'
SEND = """
    import socket
    with socket.create_connection(("127.0.0.1", <server>)) as connection, connection.makefile("wb") as stream:
        for line in open("in", "rb"): stream.write(encode(decode(line)) + b"\\n")
"""
S3_KEYS = f'aws_access_key_id="{USER}", aws_secret_access_key="{PASSWORD}", region_name="us-east-1"'
# For each protocol: its settings, and a script's ways to connect, to fetch a folder, and to store `path`.
SERVERS = {
    "SFTP": (
        'host = "127.0.0.1"; port = <server>; hostKeyFingerprint = "<key>"',
        'import paramiko; transport = paramiko.Transport(("127.0.0.1", <server>))\n'
        f'transport.connect(None, "{USER}", "{PASSWORD}"); client = transport.open_sftp_client()',
        'for name in sorted(client.listdir("in")): client.getfo(f"in/{name}", output)',
        'client.put(path, "part"), client.rename("part", path.name)',
    ),
    "FTP": (
        'host = "127.0.0.1"; port = <server>',
        f'import ftplib; (client := ftplib.FTP()).connect("127.0.0.1", <server>), client.login("{USER}", "{PASSWORD}")',
        'for name in sorted(client.nlst("in")): client.retrbinary(f"RETR in/{name}", write)',
        'client.storbinary("STOR part", path.open("rb")), client.rename("part", path.name)',
    ),
    "S3": (
        'bucketName = "bench"; endpointUrl = URL("http://127.0.0.1:<server>")',
        f'import boto3; client = boto3.client("s3", endpoint_url="http://127.0.0.1:<server>", {S3_KEYS})',
        'for each in client.list_objects_v2(Bucket="bench")["Contents"]:\n'
        '    write(client.get_object(Bucket="bench", Key=each["Key"])["Body"].read())',
        'client.put_object(Bucket="bench", Key=f"out/{path.name}", Body=path.read_bytes())',
    ),
}
LOGIN = f"userName={USER}\npassword={PASSWORD}\naccessKeyId={USER}\nsecretAccessKey={PASSWORD}\n"


class Drain(TcpServer):
    def serve(self, connection):
        while connection.recv(2**20):
            pass


def start_server(protocol, trial):
    home = trial.folder / "home"
    shutil.copytree(trial.folder / "in", home / "in")
    arguments = [] if protocol == "S3" else [home]
    if protocol == "SFTP":
        import paramiko

        arguments += [key := write_ssh_key(trial.folder / "key"), key]
        trial.values["key"] = paramiko.PKey.from_path(key).fingerprint
    trial.callback((server := Server(protocol.lower(), *arguments)).kill)
    trial.values["server"] = server.port
    if protocol == "S3":
        import boto3

        keys = {"aws_access_key_id": USER, "aws_secret_access_key": PASSWORD}
        client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{server.port}", **keys)
        client.create_bucket(Bucket="bench")
        for path in (home / "in").iterdir():
            client.put_object(Bucket="bench", Key=f"in/{path.name}", Body=path.read_bytes())


def transfers(protocol, usual):
    settings, connect, fetch, store = SERVERS[protocol]
    remote = f'protocol = {protocol}; authenticationConfigKey = "login"; {settings}'
    given, prepare = {"in": small_files, "secrets/login.properties": LOGIN}, partial(start_server, protocol)
    flow = f'readFiles {{ id = "input"; path = "in"; settleSeconds = 0; {remote} }}\n{writing("BYTES")}'
    peer = script(f"{connect}\n{fetch}", "loop, which keeps no place")
    yield Case(f"readFiles over {protocol}", usual, flow, given, peer, "files", prepare=prepare, output="out/all")
    flow, peer = f'{READ_FOLDER}writeFiles {{ id = "output"; path = "out"; {remote} }}', each_file(store, connect)
    yield Case(f"writeFiles over {protocol}", usual, flow, given, peer, "files", prepare=prepare, output=None)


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
    *transfers("SFTP", 60),
    *transfers("FTP", 100),
    *transfers("S3", 20),
]
