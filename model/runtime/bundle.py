"""A model bundle: a folder with a manifest, an ONNX graph and weights for further training.

Nothing in a bundle is code, and nothing is unpickled.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ..errors import BundleError, InputError
from ..geometry.settings import GeometrySettings
from .records import from_json

FORMAT_VERSION = 2
MANIFEST, GRAPH, WEIGHTS = "manifest.json", "model.onnx", "weights.safetensors"
PRETRAINED = Path(__file__).parents[1] / "pretrained"
DEFAULT_BUNDLE = "modelnet40-compact"
DEFAULT_SEGMENTER = "parts-compact"


@dataclass(frozen=True)
class Manifest:
    name: str
    tasks: tuple[str, ...]
    labels: tuple[str, ...]
    geometry: GeometrySettings
    network: dict[str, Any]  # a NetworkConfig; serving does not read it
    data: str  # what it was trained on
    terms: str  # under which that data may be used
    training: dict[str, Any]
    figures: dict[str, Any]
    parts: tuple[str, ...] = ()  # "category/part", in the order of the graph's part logits
    sha256: dict[str, str] = field(default_factory=dict)  # by file name
    format_version: int = FORMAT_VERSION

    def category(self, name: str | None) -> str | None:
        """The label that a user means by `name`."""
        if not name or name in self.labels:
            return name or None
        for label in self.labels:
            if label.casefold() == name.strip().casefold():
                return label
        raise InputError(
            f"{self.name} has no category {name[:80]!r}. It has: {', '.join(self.labels)}."
        )


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, bundle: str | Path = DEFAULT_BUNDLE) -> Self:
        """A bundle's folder, or the name of a shipped one."""
        folder = Path(bundle)
        if not (folder / MANIFEST).is_file() and str(bundle) in shipped():
            folder = PRETRAINED / bundle
        try:
            record = json.loads((folder / MANIFEST).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise BundleError(
                    f"The bundle {bundle} has format {record['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}. Upgrade anypose."
                )
            return cls(folder, from_json(Manifest, record))
        except OSError as error:
            raise BundleError(
                f"{bundle} is not a model bundle ({MANIFEST}: {error.strerror}). Give a folder "
                f"that anypose-train wrote, or one of: {', '.join(shipped())}."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            raise BundleError(
                f"The manifest of {bundle} is damaged ({error}). Copy or export the bundle again."
            ) from error

    @classmethod
    def write(cls, folder: Path, manifest: Manifest, files: dict[str, bytes]) -> Self:
        """Write `files` and the manifest. The bundle's other files stay as they are."""
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        manifest = replace(
            manifest, sha256=manifest.sha256 | digests, format_version=FORMAT_VERSION
        )
        files = files | {MANIFEST: (json.dumps(asdict(manifest), indent=2) + "\n").encode()}
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():  # a full disk must not cost the bundle that was there
            (folder / f"{name}.partial").write_bytes(data)
        for name in files:
            (folder / f"{name}.partial").replace(folder / name)
        return cls(folder, manifest)

    def read(self, name: str) -> bytes:
        """GRAPH or WEIGHTS, checked against the manifest."""
        path = self.folder / name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise BundleError(f"{path}: {error.strerror}. Copy the bundle again.") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.sha256.get(name):
            raise BundleError(f"{path} does not match its manifest. Copy the bundle again.")
        return data

    @cached_property
    def hash(self) -> str:
        """Covers all that decides an answer, so equal hashes mean comparable embeddings."""
        manifest = self.manifest
        # What a bundle does not use is left out, so that a later format keeps its hash.
        geometry = {
            key: value for key, value in asdict(manifest.geometry).items() if value is not None
        }
        facts = [manifest.sha256.get(GRAPH), manifest.labels, geometry, *manifest.parts]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def shipped() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED.glob(f"*/{MANIFEST}"))
