"""`anypose serve` and `anypose key`."""

from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import SecretStr

from ..auth import key_file
from ..engine import forking
from ..errors import SetupError
from ..settings import Settings
from .common import reporting_errors, settings_with, with_parameters


def serve(**options: Any) -> None:
    """Start the HTTP service.

    Each option is also a variable: --data-dir is ANYPOSE_DATA_DIR.
    ANYPOSE_API_KEY and ANYPOSE_READ_KEY set the keys.
    """
    with reporting_errors():
        settings = settings_with(**options)
        forking.start(with_kernels=True)  # now, as the server takes as long to import
        from .. import server

        server.serve(settings)


def _options() -> list[Parameter]:
    """An option for each setting that is no secret."""
    parameters = []
    for name, field in Settings.model_fields.items():
        kind: Any = field.annotation
        if kind != SecretStr | None:
            default = field.get_default(call_default_factory=True)
            option = typer.Option(
                help=field.description, show_default=bool(default) and str(default)
            )
            annotation = Annotated[kind | None, option]
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
    return parameters


with_parameters(serve, _options())


def key(
    data_dir: Annotated[Path | None, typer.Option(help="As given to `serve`.")] = None,
) -> None:
    """Show the write key: the one that is set, or the one that the service made."""
    with reporting_errors():
        settings = settings_with(data_dir=data_dir)
        path = key_file(settings)
        if not settings.api_key and not path.exists():
            raise SetupError(f"There is no key in {path}. On loopback, the service needs none.")
        print(settings.api_key.get_secret_value() if settings.api_key else path.read_text().strip())


COMMANDS = (serve, key)
