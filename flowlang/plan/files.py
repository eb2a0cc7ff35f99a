"""Read the files that a plan is made from, and remember them for the watcher."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from flowlang.diagnostics import Mistake, SourceFile, Span, codes, nearest
from flowlang.plan.secret_files import parse_secret_file

MAX_FILE_BYTES = 64 * 2**20

Stamp = tuple[object, ...] | None


def absolute(path: Path) -> Path:
    """Links are left as they are, so that a deployment which repoints one is seen."""
    path = path.absolute()
    tidy = Path(os.path.normpath(path))
    return tidy if ".." not in path.parts or os.path.realpath(tidy) == os.path.realpath(path) else path


def flow_files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix.lower() == ".flow" and path.name[0] != ".")


def flow_files_under(paths: Iterable[Path]) -> list[Path]:
    """These files, and the flow files at any depth in these folders, other than in hidden ones."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        for folder, inner, _ in os.walk(path):
            inner[:] = sorted(name for name in inner if name[0] != ".")
            found += filter(Path.is_file, flow_files_in(Path(folder)))
    return list(dict.fromkeys(found))


def stamp(path: Path) -> Stamp:
    """Changes whenever a file's content, or a folder's set of flow files, may have. None for a missing path."""
    try:
        status = path.stat()
        if S_ISDIR(status.st_mode):
            return ("folder", *flow_files_in(path))
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


class Files:
    """`unsaved` holds an editor's text for files that differ on disk. `stand_in` is for a missing secret."""

    def __init__(self, unsaved: Mapping[Path, str] | None = None, stand_in: Mapping[str, str] | None = None) -> None:
        self._stand_in = stand_in or {}
        self.stamps: dict[Path, Stamp] = {}
        """Every path that was looked at, found or not, as it stood just before it was read."""
        self.are_being_edited = unsaved is not None
        self.texts = {
            path: SourceFile(path, _tidy(text.removeprefix("\ufeff"))) for path, text in (unsaved or {}).items()
        }

    def note(self, path: Path) -> bool:
        """Watch `path`, and tell whether it exists."""
        return self.stamps.setdefault(path, stamp(path)) is not None

    def read(self, path: Path, span: Span | None = None) -> SourceFile:
        path = absolute(path)
        self.note(path)
        if path not in self.texts:
            self.texts[path] = _read(path, span)
        return self.texts[path]

    def secret_properties(self, key: str, span: Span, *, required: bool = True) -> tuple[dict[str, str], Path]:
        if not re.fullmatch(r"\w[\w.-]*", key):
            help = "a key is a name such as `historian-login`; the secret itself stays out of the flow"
            raise Mistake(codes.MISSING_SECRET, "this is not the key of a secret", span, help)
        folder = span.file.path.parent / "secrets"
        path, variable = folder / f"{key}.properties", "FLOW_SECRET_" + re.sub(r"\W", "_", key).upper()
        properties = {}
        if self.note(path):
            try:
                properties = parse_secret_file(self.read(path, span).text, span)
            except Mistake as mistake:  # an excerpt would show the secret
                raise Mistake(codes.MISSING_SECRET, f"{path.name}: {mistake}", span, mistake.diagnostic.help) from None
        for name, value in os.environ.items():
            if name == variable or name.startswith(f"{variable}__"):
                properties[name[len(variable) + 2 :] or "value"] = value
        if required and not (properties := properties or dict(self._stand_in)):
            help = f"create secrets/{path.name} beside this file, or set {variable} or {variable}__<PROPERTY>"
            raise Mistake(codes.MISSING_SECRET, f"there is no secret `{key}`", span, help)
        return properties, folder


def flows_near(folder: Path) -> str:
    """Help for a command that was given no flow file that is there."""
    found = (path for pattern in ("[!.]*.flow", "[!.]*/[!.]*.flow") for path in sorted(folder.glob(pattern)))
    names = [f"`{SourceFile(path, '').name}`" for path in islice((p for p in found if p.stem[-5:] != "-test"), 3)]
    return f"did you mean {' or '.join(names)}?" if names else "`flow new` writes a flow to start from"


def _read(path: Path, named_at: Span | None) -> SourceFile:
    """With no `named_at`, the command line names the file."""
    name, span = SourceFile(path, "").name, named_at or Span(SourceFile(path, ""), 0, 0)
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode):
            raise Mistake(codes.UNREADABLE_FILE, f"`{name}` is not a file", span)
        if status.st_size > MAX_FILE_BYTES:
            raise Mistake(codes.TOO_LARGE, f"`{name}` is larger than {MAX_FILE_BYTES >> 20} MiB", span)
        return decode(path, path.read_bytes())
    except FileNotFoundError:
        siblings = [sibling.name for sibling in path.parent.glob("*") if sibling.is_file()]
        if match := nearest(path.name, siblings):
            hint = f"did you mean `{match}`?"
        elif named_at:
            hint = "a relative path starts at the folder of the file that holds it"
        else:
            hint = flows_near(path.parent if path.parent.is_dir() else Path.cwd())
        raise Mistake(codes.UNREADABLE_FILE, f"there is no file `{name}`", span, hint) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Mistake(codes.UNREADABLE_FILE, f"cannot read `{name}`: {reason}", span) from None


def decode(path: Path, data: bytes) -> SourceFile:
    try:
        return SourceFile(path, _tidy(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        readable = _tidy(error.object[: error.start].decode())
        place = Span(SourceFile(path, readable + "\ufffd"), len(readable), len(readable) + 1)
        help = 'save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")'
        raise Mistake(codes.UNREADABLE_FILE, f"`{place.file.name}` is not UTF-8 text", place, help) from None


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
