"""`flow import`"""

from collections.abc import Sequence
from pathlib import Path

import click

from flowlang.sdk import PermanentError
from flowlang.sdk.verbs import diagnostics_of, load_or_exit

_NOTES_FILE = "not-converted.txt"
_MOST_NOTES_SHOWN = 40


@click.group("import")
def command() -> None:
    """Turn another system's configuration into flow files."""


@command.command("opendcs")
@click.argument("export", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Where to.")
@click.option("--force", is_flag=True, help="Replace files that are already there.")
def opendcs(export: Path, out: Path, force: bool) -> None:
    """Convert what OpenDCS's dbexport wrote, or the folder of an XML database.

    Whatever cannot be converted is listed. Passwords go into DIR/secrets/, which only you can read.
    """
    from flowlang_processors.opendcs.importing.convert import ROUTING_FILE, convert
    from flowlang_processors.opendcs.importing.export import read_export

    try:
        converted = convert(read_export(export))
    except PermanentError as error:
        raise click.ClickException(str(error)) from None
    files, counts, notes = converted
    if not files:
        reason = notes[0] if notes else "it is empty"
        raise click.ClickException(f"{export} has nothing of OpenDCS's that can be converted ({reason})")
    _write(files, notes, out, force)
    flow_files = [out / name for name in files if name.endswith(".flow")]
    diagnostics = diagnostics_of(flow_files, {})
    errors = [each for each in diagnostics if each.is_error]
    if errors and all(each.span.file.path.name == ROUTING_FILE for each in errors):
        for each in errors:
            converted.comment_out_spec(each.span.line, each.message)
        _write(files, notes, out, force=True)
    summary = ", ".join(f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items())
    click.echo(f"wrote {summary} to {out}: {', '.join(sorted({name.partition('/')[0] for name in files}))}")
    if notes:
        click.echo(f"\nNot converted, or changed (also in {out / _NOTES_FILE}):")
        click.echo("\n".join(f"  {note}" for note in notes[:_MOST_NOTES_SHOWN]))
        if len(notes) > _MOST_NOTES_SHOWN:
            click.echo(f"  and {len(notes) - _MOST_NOTES_SHOWN:,} more")
    if diagnostics:
        load_or_exit(flow_files, {})


def _write(files: dict[str, str], notes: Sequence[str], folder: Path, force: bool) -> None:
    files = files | ({_NOTES_FILE: "".join(f"{note}\n" for note in notes)} if notes else {})
    if not force and (taken := [name for name in files if (folder / name).exists()]):
        raise click.ClickException(f"{folder / taken[0]} already exists; choose another --out, or give --force")
    try:
        for name, text in files.items():
            path, is_secret = folder / name, name.startswith("secrets/")
            folder.mkdir(parents=True, exist_ok=True)
            path.parent.mkdir(0o700 if is_secret else 0o777, exist_ok=True)
            if is_secret:
                path.touch(0o600)
                path.chmod(0o600)
                (path.parent / ".gitignore").write_text("*\n")
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"cannot write {error.filename}: {error.strerror}") from None
