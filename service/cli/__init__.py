"""The `anypose` command. Its modules import the heavy ones late, so that `--help` is quick."""

import os

import typer

from . import (
    collections,
    comparing,
    components,
    detecting,
    doctor,
    locating,
    samples,
    serving,
    shapes,
)

# Work is spread over shapes. A BLAS thread pool in every worker would only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

app = typer.Typer(
    help="Point clouds and meshes, in any pose.\n\n"
    "Exit codes: 0 all went well, 1 some files failed, 2 the command could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    serving,
    doctor,
    shapes,
    comparing,
    components,
    detecting,
    collections,
    locating,
    samples,
):
    for command in module.COMMANDS:
        app.command()(command)
