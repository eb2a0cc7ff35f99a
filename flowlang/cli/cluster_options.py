"""`--cluster`, and the secret that goes with it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flowlang.store.nats.store import NatsStore

SECRET_KEY = "cluster"
_LOGIN_BY_PROPERTY = {"userName": "user", "password": "password", "token": "token"}

cluster_option = click.option(
    "--cluster",
    metavar="nats://HOST:PORT,...",
    help=f"Keep the state on NATS JetStream, shared with other nodes. Logs in with the secret `{SECRET_KEY}`, if any.",
)


def join_cluster(servers: str, secrets_beside: Path, state: Path | None) -> "NatsStore":
    """With no `state`, the caller is a one-off command and not a node."""
    from flowlang.plan.drivers import how_to_install, is_installed

    if not is_installed("nats"):
        raise click.ClickException(f"--cluster needs `nats`, which is not installed; {how_to_install('cluster')}")
    from flowlang import redaction
    from flowlang.diagnostics import Mistake, SourceFile, Span
    from flowlang.plan.files import Files
    from flowlang.sdk import Credentials, StartError, Tls, TransientError
    from flowlang.store.interface import StoreError
    from flowlang.store.nats.client import Address
    from flowlang.store.nats.store import NatsStore

    addresses = [address.strip() for address in servers.split(",")]
    for address in addresses:
        redaction.remember_from_address(address)
        if not re.fullmatch(r"(nats|tls)://(.*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?/?", address):
            raise click.BadParameter(
                "each server is written nats://HOST:PORT or tls://HOST:PORT", param_hint="--cluster"
            )
    place = Span(SourceFile(secrets_beside / "-", ""), 0, 0)
    try:
        secret = Credentials.of(SECRET_KEY, *Files().secret_properties(SECRET_KEY, place, required=False), place)
        login = {option: value for name, option in _LOGIN_BY_PROPERTY.items() if (value := secret.reveal(name))}
        tls = Tls.of(secret)
        encrypted = tls != Tls() or any(address.startswith("tls://") for address in addresses)
        return NatsStore(
            Address(addresses, login, tls.client_context() if encrypted else None), state, waits_for_leases=not state
        )
    except (Mistake, StartError, StoreError, TransientError) as error:
        raise click.ClickException(redaction.redact(str(error))) from None
