"""Which keys the service asks for."""

import ipaddress
import os
import secrets
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from .errors import SetupError
from .settings import Settings


@dataclass(frozen=True)
class Keys:
    write: str = field(repr=False)
    read: str | None = field(repr=False)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def key_file(settings: Settings) -> Path:
    return settings.data_dir / "api-key"


def required_keys(settings: Settings) -> Keys | None:
    """None only on loopback, with no key set. Otherwise a missing write key is made and kept."""
    write, read = (key and key.get_secret_value() for key in (settings.api_key, settings.read_key))
    if write and write == read:
        raise SetupError("ANYPOSE_READ_KEY must differ from ANYPOSE_API_KEY.")
    if not write and not read and is_loopback(settings.host):
        return None
    return Keys(write or _kept_key(key_file(settings)), read or None)


def _kept_key(path: Path) -> str:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists() or not path.read_text().strip():
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                print(secrets.token_urlsafe(32), file=file)
        return path.read_text().strip()
    except OSError as error:
        raise SetupError(
            f"The key cannot be kept in {path}: {error.strerror}. Set ANYPOSE_API_KEY, or give a "
            "--data-dir that can be written."
        ) from error
