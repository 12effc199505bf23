"""`glmnet-bridge install-r`."""

import click

import glmnet_bridge as gb


@click.command("install-r")
def install_r() -> None:
    """Install R and glmnet from conda-forge into your cache, with no root and no compiler.

    A sound installation is left alone, and a broken one is rebuilt.
    GLMNET_BRIDGE_R_DIR chooses another folder.
    """
    click.echo("Setting up R and glmnet. A first installation takes about 2 GB.", err=True)
    click.echo(f"R is ready in {gb.install_r()}. The default engine is now 'r'.")
