"""Every setting of the service. Each is an option of `anypose serve` and an ANYPOSE_* variable."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..model.limits import Limits
from ..model.runtime.resources import Device, cpu_count


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "anypose"


_Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]


def _positive(default: float, description: str) -> Any:
    return Field(default, gt=0, description=description)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ANYPOSE_", env_ignore_empty=True, frozen=True)

    host: str = Field(
        "127.0.0.1", description="Address to listen on. Off loopback, keys are needed."
    )
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on.")
    data_dir: Path = Field(default_factory=_default_data_dir, description="Where data is kept.")
    database_url: str | None = Field(
        None,
        repr=False,
        description="PostgreSQL with pgvector, to share collections between replicas. With a "
        "password, prefer the variable.",
    )
    model: _Names = Field([], description="A bundle to load; the first is the default. Repeatable.")
    device: Device = Field("auto", description="Where the network runs.")
    allowed_hosts: _Names = Field([], description="A host name that a proxy passes on. Repeatable.")
    # A command line is visible to other users, so secrets are variables only.
    api_key: SecretStr | None = None
    read_key: SecretStr | None = None

    workers: int = Field(default_factory=cpu_count, gt=0, description="Shapes worked on at once.")
    max_batch: int = _positive(32, "Shapes in one run of the network on a GPU.")
    queue_shapes: int = _positive(256, "Shapes that may be waiting or in work.")
    queue_bytes: int = _positive(2 << 30, "Uploaded bytes that may be waiting or in work.")
    request_seconds: float = _positive(600, "Deadline of a request, upload included.")
    export_seconds: float = _positive(3600, "Deadline of an export.")
    stall_seconds: float = _positive(20, "Longest pause in an upload or a download.")
    grace_seconds: float = _positive(100, "Time that requests in hand get after SIGTERM.")
    max_parse_seconds: float = _positive(120, "Longest time for the work on one file.")
    max_reader_bytes: int = _positive(12 << 30, "Most memory for the work on one file.")
    max_upload_bytes: int = _positive(Limits.max_upload_bytes, "Largest request body.")
    max_points: int = _positive(Limits.max_points, "Most points in a file.")
    max_faces: int = _positive(Limits.max_faces, "Most triangles in a file.")
    max_unpacked_bytes: int = _positive(Limits.max_unpacked_bytes, "Most bytes when unpacked.")
    max_instances: int = _positive(Limits.max_instances, "Most instances in a scene.")
    max_components: int = _positive(Limits.max_components, "Most distinct components to list.")

    def limits(self) -> Limits:
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})
