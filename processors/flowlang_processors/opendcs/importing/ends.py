"""The sources and the consumers of routing specs."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

import javaproperties

from flowlang_processors.opendcs.framing import MediumIdSource, ParityCheck
from flowlang_processors.opendcs.headers import Header
from flowlang_processors.opendcs.importing.export import Node, Notes
from flowlang_processors.opendcs.importing.options import Options, Unconvertible, path_of, url_of
from flowlang_processors.opendcs.importing.platforms import MEDIUM_TYPES
from flowlang_processors.opendcs.importing.writing import Block, Source, identifier, quoted
from flowlang_processors.opendcs.java_time import bad_token

_DEFAULT_FILE_NAME = "$SITENAME-$DATE(yyyyMMddHHmmss)"
_NAME_WORDS = {"SITENAME": "site", "TRANSPORTID": "mediumId", "DCP_ADDRESS": "mediumId", "SEQUENCE": "sequence"}
_NAME_VARIABLE = re.compile(rf"\$DATE\(([^)]*)\)|\$\{{?({'|'.join(_NAME_WORDS)})\}}?")


class Secrets:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self._keys: dict[str, str] = {}
        self._taken = set[str]()

    def keep(self, name: str, values: Mapping[str, str]) -> str:
        """Gives the key."""
        text = javaproperties.dumps(values, timestamp=False)
        text = re.sub(r"""(?m)(?<==)["']|(?<!\\) $""", r"\\\g<0>", text)  # a first quote and a last blank are meant
        if text not in self._keys:
            self._keys[text] = identifier(name, self._taken, "lrgs")
            self.files[f"secrets/{self._keys[text]}.properties"] = text
        return self._keys[text]


class Ends:
    """For one routing spec."""

    def __init__(
        self, subject: str, options: Options, known: Mapping[str, Node], secrets: Secrets, notes: Notes
    ) -> None:
        self.kinds: list[str] = []
        """The types of the source, and then of its members."""
        self.file_name: str | None = None
        self._subject, self._options, self._known, self._secrets, self._notes = subject, options, known, secrets, notes
        self._ids = set[str]()

    def source(self, node: Node, inside: tuple[str, ...] = ()) -> Block:
        name = node.attribute("Name")
        node = node if node.children else self._known.get(name.lower(), node)
        kind, options = node.attribute("Type").lower(), Options.parse(node.text("DataSourceArg"), self._options)
        if name.lower() in inside:
            raise Unconvertible(f"the group `{name}` is a member of itself")
        makers: dict[str, Callable[[str, Options], Block]] = {
            "file": self._file,
            "directory": self._directory,
            "web": self._web,
            "abstractweb": self._web,
            "socketstream": self._socket,
            "lrgs": self._lrgs,
        }
        self.kinds.append(kind)
        if kind in ("hotbackupgroup", "roundrobingroup"):
            block = self._block("hotBackupGroup" if kind == "hotbackupgroup" else "roundRobinGroup", name)
            block.set(recheckSeconds=options.number("recheck") if kind == "hotbackupgroup" else None)
            members = sorted(node.all("DataSourceGroupMember"), key=lambda each: each.attribute("SequenceNum").zfill(9))
            block.add(
                *(self.source(one, (*inside, name.lower())) for each in members for one in each.all("DataSource"))
            )
            if not members:
                raise Unconvertible(f"the group `{name}` has no members")
        elif kind in makers:
            block = makers[kind](name, options)
        else:
            raise Unconvertible(f"sources of the type `{kind}` are not supported" if kind else f"`{name}` has no type")
        if unknown := options.unasked():
            self._notes.add(f"source `{name}`", f"these properties are left out: {', '.join(unknown)}")
        return block

    def _block(self, kind: str, name: str, /, **values: Any) -> Block:
        return Block(kind, id=identifier(name, self._ids, "source"), **values)

    def _file(self, name: str, options: Options) -> Block:
        options.get("gzip")  # it is recognised by its content
        if path := options.get("filename"):
            block = self._block("readMessages", name, path=path_of(path, options, self._notes))
        else:
            block = self._block("readMessages", name, path=Source(f'param("filename", {quoted(name)})'))
        return block.add(self._framing(options, has_files=True))

    def _directory(self, name: str, options: Options) -> Block:
        options.get("gzip")
        block = self._block(
            "readMessages", name, path=path_of(options.get("directoryName") or name, options, self._notes)
        )
        if extension := options.get("fileExt"):
            block.call("includeFiles", f"*{extension}")
        block.set(recursive=options.is_on("recursive") or options.is_on("subDirIsMediumId"))
        block.set(settleSeconds=options.number("fileRestSeconds") or None)
        done, suffix = options.get("doneDir"), options.get("doneExt")
        if options.is_off("doneProcessing"):
            block.set(deleteAfterReading=True)
        else:
            block.set(
                moveToFolder=path_of(done, options, self._notes) if done else None, renameWithSuffix=suffix or None
            )
        if options.is_on("oneScanOnly"):
            block.comment("For one scan only, run with --once.")
        return block.add(self._framing(options, has_files=True))

    def _web(self, name: str, options: Options) -> Block:
        url = options.get("abstractUrl", "url") or name
        if "://" not in url:
            raise Unconvertible(f"the source `{name}` has no URL")
        key = None
        if login := re.search(r"://([^/@:]*):([^/]*)@", url):
            key = self._secrets.keep(name, {"userName": unquote(login[1]), "password": unquote(login[2])})
            url = url.replace(login[0], "://", 1)
        block = self._block("readFromWeb", name, url=url_of(url, options, self._notes))
        block.set(sinceFormat=options.get("sinceFormat") or None)
        block.set(sinceTimeZone=options.get("sinceTimeZone") or None, authenticationConfigKey=key)
        block.set(maxRequestsPerMinute=max(options.number("rateLimit") or 0, 0) or None)
        return block.add(self._framing(options, has_files=False))

    def _socket(self, name: str, options: Options) -> Block:
        options.get("reconnect")  # it always does
        block = self._block("receiveFromSocket", name, host=options.get("host") or name)
        return block.set(port=options.number("port") or 5001).add(self._framing(options, has_files=False))

    def _lrgs(self, name: str, options: Options) -> Block:
        options.get("lrgs.timeout", "sendnl")
        user, password = options.get("username", "user"), options.get("password")
        if not user:
            raise Unconvertible(f"the source `{name}` has no username")
        block = self._block("receiveFromLrgs", name, host=options.get("host", "hostname") or name)
        block.set(port=options.number("port"))
        if password:
            block.set(authenticationConfigKey=self._secrets.keep(name, {"userName": user, "password": password}))
            if "$" in password:
                self._notes.add(f"source `{name}`", "if its password is a variable, put the real one in secrets/")
        else:
            block.set(username=user)
        encryption = (options.get("lrgs.tls") or "").upper()
        block.set(encryption=Source(encryption) if encryption in ("TLS", "START_TLS") else None)
        criteria: dict[str, list[str]] = {}
        for keyword, value in options.starting("sc:"):
            criteria.setdefault(re.sub(r"_\d+$", "", keyword.upper()), []).append(value)
        for keyword, option in (("DCP_ADDRESS", "dcpaddress"), ("CHANNEL", "channel")):
            if words := re.findall(r"[^\s:;]+", options.get(option) or ""):
                criteria.setdefault(keyword, []).extend(words)
        if path := options.get("searchcrit"):
            lines = "".join(f"\n{keyword}: {value}" for keyword, values in criteria.items() for value in values)
            text = f"File({path_of(path, options, self._notes)}).readText()" + (lines and f" + {quoted(lines)}")
            self._notes.add(f"source `{name}`", f"its criteria file, {path}, must be there when the flows are loaded")
            return block.set(single=options.is_on("single"), criteria=Source(text))
        simplest = {keyword: values[0] if len(values) == 1 else values for keyword, values in criteria.items()}
        return block.set(single=options.is_on("single"), criteria=simplest or None)

    def _framing(self, options: Options, *, has_files: bool) -> Block:
        kind = (options.get("header", "mediumType") or "goes").lower()
        if kind not in MEDIUM_TYPES:
            raise Unconvertible(f"the header `{kind}` is not supported")
        header = Header.SHEF if options.is_on("shefMode") else MEDIUM_TYPES[kind].header
        block = Block("framing", header=None if header is Header.GOES else header)
        before = options.escaped("before") or options.escaped("delimiter", own=True)
        after, adjustment = options.escaped("after", "endDelimiter"), options.number("lengthAdj")
        if options.is_on("oneMessageFile"):
            block.set(oneMessagePerFile=True)
        else:
            block.set(before=before, after=after)
            if header is Header.GOES and adjustment is None:
                block.comment("OpenDCS's default, which drops the last byte of each message.")
            block.set(
                lengthAdjustment=(-1 if adjustment is None else adjustment or None) if header is Header.GOES else None
            )
        parity = ParityCheck.__members__.get((options.get("parityCheck") or "").upper())
        block.set(parityCheck=None if parity is ParityCheck.NONE else parity)
        if medium_id := options.get("mediumId"):
            block.set(mediumId=medium_id)
        elif has_files and options.is_on("subDirIsMediumId"):
            block.set(mediumIdFrom=MediumIdSource.FOLDER_NAME)
        elif has_files and (options.is_on("nameIsMediumId") or header is Header.NONE):
            block.set(mediumIdFrom=MediumIdSource.FILE_NAME)
        if has_files and (delimiter := options.get("fileNameDelimiter")):
            block.set(fileNameDelimiter=delimiter, fileNameHasTime=options.is_on("fileNameTimeStamp"))
        return block

    def consumer(self, kind: str, argument: str, *, as_json: bool) -> Block | None:
        """None for standard output."""
        kind, options = kind.lower(), self._options
        if kind in ("", "pipe") and argument.lower() in ("", "stdout", "stderr"):
            if argument.lower() == "stderr":
                self._notes.add(self._subject, "it prints to standard output, in place of standard error")
            return None
        if kind == "pipe":
            try:
                program, *rest = shlex.split(argument)
            except ValueError:
                raise Unconvertible("its command has a quote that is never closed") from None
            command = [path_of(program, options, self._notes), *rest]
            return self._block("sendToCommand", "command", command=command, terminator="")
        if kind in ("file", "directory"):
            block = self._to_file(argument) if kind == "file" else self._to_folder(argument)
            return block.set(format=Source("FileFormat.JSON") if as_json else None)
        if "tcp" in kind or kind == "socketclient":
            host, _, port = argument.rpartition(":")
            if not (host and port.isdecimal()):
                raise Unconvertible(f"its consumer needs `host:port`, but has `{argument}`")
            options.get("connectTries", "connectPauseSec")  # the engine holds messages and tries again
            block = self._block("sendToSocket", "socket", host=host, port=int(port), terminator="")
            return block.set(connectPerMessage=options.is_on("connectPerMessage"))
        if kind in ("cwms", "opentsdb"):
            self._notes.add(self._subject, f"it wrote to {kind}, and now writes time series to SQLite; set its `url`")
            return self._block("writeTimeSeries", "time-series", url="sqlite:///time-series.db")
        raise Unconvertible(f"consumers of the type `{kind}` are not supported")

    def _to_file(self, path: str) -> Block:
        if not path:
            raise Unconvertible("its file consumer names no file")
        varying = _NAME_VARIABLE.search(path)
        folder = posixpath.dirname(path[: varying.start()] if varying else path)
        name, options = path[len(folder) :].lstrip("/"), self._options
        block = self._block("writeFiles", "output", path=path_of(folder or ".", options, self._notes))
        if varying:
            self.file_name = _name_template(name, "now")
        else:
            block.set(outputFileName=path_of(name, options, self._notes))
        if options.is_off("file.overwrite"):
            return block.set(append=True)
        if varying or self.kinds != ["file"]:
            self._notes.add(self._subject, "it adds to its file rather than replacing it, since nothing is sent twice")
            return block.set(append=True)
        return block.set(overwrite=True)

    def _to_folder(self, path: str) -> Block:
        options = self._options
        options.get("tmpdir")  # files always appear whole
        template = options.get("filenameTemplate", "filename") or _DEFAULT_FILE_NAME
        self.file_name = _name_template(template, "now" if options.is_on("useSysDate") else "time")
        return self._block("writeFiles", "output", path=path_of(path or ".", options, self._notes))


def _name_template(template: str, clock: str) -> str:
    if any(found[1] and bad_token(found[1]) for found in _NAME_VARIABLE.finditer(template)):
        raise Unconvertible(f"the file name `{template}` has a date pattern that is not supported")
    name = _NAME_VARIABLE.sub(lambda it: f"{{{_NAME_WORDS[it[2]]}}}" if it[2] else f"{{{clock}:{it[1]}}}", template)
    if "$" in name:
        raise Unconvertible(f"the file name `{template}` has a variable that is not supported")
    return name
