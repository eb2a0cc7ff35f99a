"""`flow lsp`"""

import click

from flowlang.plan.drivers import how_to_install, is_installed
from flowlang.sdk.verbs import parameters_option


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False, help="Editors add it, and it is the only way.")
@parameters_option
def command(parameters: dict[str, str]) -> None:
    """Serve an editor with the Language Server Protocol, on standard input and output."""
    if not is_installed("pygls"):
        raise click.ClickException(f"this needs `pygls`, which is not installed; {how_to_install('lsp')}")
    from flowlang.lsp.server import serve

    serve(parameters)
