"""`flow decode`"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowlang.sdk import PermanentError, suggest, to_json_lines
from flowlang.sdk.verbs import json_option, load_or_exit, parameters_option

if TYPE_CHECKING:
    from flowlang_processors.opendcs.decoder import Owner
    from flowlang_processors.opendcs.definitions.database import Database
    from flowlang_processors.opendcs.headers import MessageHeader


@click.command("decode")
@click.argument("flow", type=click.Path(path_type=Path))
@click.argument("message", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--site", help="The site of the platform that sent it.  [default: as its header says]")
@click.option("--script", metavar="ID", help="Use this script of the config, whatever the medium says.")
@click.option("--received", metavar="ISO", help="The time of a message with no header.  [default: now]")
@click.option("--trace", "shows_steps", is_flag=True, help="Show what each operation does.")
@json_option
@parameters_option
def command(
    flow: Path,
    message: str,
    site: str | None,
    script: str | None,
    received: str | None,
    shows_steps: bool,
    as_json: bool,
    parameters: dict[str, str],
) -> None:
    """Try a DECODES script on one message, and show where each sample comes from.

    FLOW is a flow file or a folder of them. MESSAGE is a file that holds a message with its header, or - for
    standard input. Of several GOES messages, it takes the first from the site. Exits with 1 if that cannot be decoded.
    """
    from flowlang_processors.opendcs.decode_report import Report, samples_in_order
    from flowlang_processors.opendcs.decodes.trace import Trace
    from flowlang_processors.opendcs.definitions.database import Database
    from flowlang_processors.opendcs.moments import parse_iso
    from flowlang_processors.opendcs.sensors import Sensors, Treatment
    from flowlang_processors.opendcs.station import StationDecoder

    if (now := time.time() if received is None else parse_iso(received)) is None:
        raise click.BadParameter(f"`{received}` is not a time such as 2024-06-15T12:00:00Z", param_hint="--received")
    database, trace, header = Database(load_or_exit([flow], parameters).definitions), Trace(), None
    try:
        header, (platform, medium) = _read(_bytes_of(message), _media_at(site, script, database), now, site)
        if header.medium_id not in (None, medium.medium_id.upper()):
            click.echo(f"warning: this message is from `{header.medium_id}`, which is no medium at `{site}`", err=True)
        config = database.configs[platform.config.lower()]
        if (chosen := config.script(script or medium.script)) is None:
            help = suggest(script or "", [each.id for each in config.scripts])
            raise PermanentError(f"the config `{config.id}` has no script `{script}`" + f"; {help}" * bool(help))
        sensors = Sensors(database, platform, chosen, Treatment(keeps_every_sample=True))
        decoder = StationDecoder(sensors, platform, medium, database)
        samples = samples_in_order(decoder.decode(header, trace), trace)
    except (PermanentError, ValueError, OverflowError) as error:
        if shows_steps and header:
            Report(header, trace, to_stderr=as_json).show_steps()
        reason = str(error) if isinstance(error, PermanentError) else "a time is outside the years 1 to 9999"
        raise click.ClickException(reason) from None
    if shows_steps:
        Report(header, trace, to_stderr=as_json).show_steps()
    if as_json:
        sys.stdout.buffer.write(to_json_lines([sample.fields for sample in samples]))
    else:
        Report(header, trace, to_stderr=False).show(f"{platform.name}, by the script `{chosen.id}`", samples)


def _bytes_of(path: str) -> bytes:
    from flowlang_processors.opendcs.headers import MAX_MESSAGE_BYTES

    try:
        with click.open_file(path, "rb") as file:
            message: bytes = file.read(MAX_MESSAGE_BYTES + 1)
    except OSError as error:
        raise PermanentError(f"cannot read {path}: {error.strerror}") from None
    if len(message) > MAX_MESSAGE_BYTES:
        raise PermanentError(f"{path} has more than {MAX_MESSAGE_BYTES:,} bytes, which is the most for one message")
    return message


def _media_at(site: str | None, script: str | None, database: "Database") -> "list[Owner]":
    platforms = database.platforms_by_site.get(site.lower()) if site else database.platforms
    if not platforms:
        help = suggest(site or "", dict.fromkeys(platform.site for platform in database.platforms))
        what = f"no platform is at the site `{site}`" if site else "these files declare no platform"
        raise PermanentError(what + f"; {help}" * bool(help))
    media = [(platform, medium) for platform in platforms for medium in platform.media]
    if not media:
        where = platforms[0].site
        raise PermanentError(f"the platform at `{where}` has no `transportMedium`, which says what header to expect")
    if not site:
        return media
    return [each for each in media if script and (each[1].script or "").lower() == script.lower()] or media


def _read(message: bytes, media: "Sequence[Owner]", now: float, site: str | None) -> "tuple[MessageHeader, Owner]":
    """The header, by the first kind of medium that fits, and the medium that is most likely."""
    from codecs import BOM_UTF8

    from flowlang_processors.opendcs.decoder import choose_medium
    from flowlang_processors.opendcs.headers import Header, read_header

    errors, strangers, ids = [], [], {medium.medium_id.upper() for _, medium in media}
    for kind in (each for each in Header if any(medium.type.header is each for _, medium in media)):
        text = message.removeprefix(BOM_UTF8)
        try:
            header = read_header(kind, _goes_message(text, ids) if kind is Header.GOES else text, now)
        except PermanentError as error:
            errors.append(error)
            continue
        if not site and header.medium_id not in ids:
            what = f"no platform has the medium id `{header.medium_id}`" if header.medium_id else "it has no medium id"
            strangers.append(PermanentError(f"{what}; say with --site whose message this is"))
            continue
        fitting = [each for each in media if each[1].type.header is kind]
        fitting = [each for each in fitting if each[1].medium_id.upper() == header.medium_id] or fitting
        return header, fitting[0] if len(fitting) == 1 else choose_medium(fitting, header)
    raise (strangers or errors)[0]


def _goes_message(data: bytes, ids: set[str]) -> bytes:
    """The first from one of these addresses, or else the first of all."""
    from flowlang_processors.opendcs.framer import first_goes_message
    from flowlang_processors.opendcs.headers import GOES

    starts = (found.start() for found in GOES.finditer(data) if found[0][:8].decode("latin-1").upper() in ids)
    return first_goes_message(data[next(starts, 0) :])
