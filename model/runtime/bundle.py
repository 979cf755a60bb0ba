"""A model bundle: a folder with a manifest, an ONNX graph and weights for further training.

Nothing in a bundle is code, and nothing is unpickled.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from ..errors import BundleError, InputError
from ..geometry.settings import GeometrySettings
from ..responses import response
from ..words.settings import HOW_TO_GET, WordsSettings
from .records import from_json

FORMAT_VERSION = 2
WORDS_FORMAT_VERSION = 3  # so that a release that knows no words refuses only these
MANIFEST, GRAPH, WEIGHTS = "manifest.json", "model.onnx", "weights.safetensors"
PRETRAINED = Path(__file__).parents[1] / "pretrained"
DEFAULT_BUNDLE = "modelnet40-compact"
DEFAULT_SEGMENTER = "parts-compact"
_COPY = Path("(copy)")
_SMALL_BYTES = 64 << 20


@response
class ModelCard(TypedDict):
    name: str
    tasks: list[str]
    labels: list[str]
    parts: list[str]
    """As `category/part`."""
    hash: str
    """Models with one hash give comparable embeddings."""
    device: Literal["cuda", "cpu"]
    """Where it really runs."""
    data: str
    """What it was trained on."""
    terms: str
    """The terms of that data."""
    figures: dict[str, Any]
    """What was measured."""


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
    words: WordsSettings | None = None  # if set, the graph is only the one that finds the way up
    sha256: dict[str, str] = field(default_factory=dict)  # by file name
    format_version: int = FORMAT_VERSION

    def need_words(self) -> WordsSettings:
        if not self.words:
            raise InputError(
                f"The model {self.name} knows no words; they need a bundle that does. {HOW_TO_GET}"
            )
        return self.words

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
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # those held in memory

    @classmethod
    def open(cls, bundle: str | Path = DEFAULT_BUNDLE) -> Self:
        """A bundle's folder, or the name of a shipped one."""
        folder = Path(bundle)
        if not (folder / MANIFEST).is_file() and str(bundle) in shipped():
            folder = PRETRAINED / bundle
        try:
            return cls(folder, _parse((folder / MANIFEST).read_bytes(), bundle))
        except OSError as error:
            raise BundleError(
                f"{bundle} is not a model bundle ({MANIFEST}: {error.strerror}). Give a folder "
                f"that anypose-train wrote, or one of: {', '.join(shipped())}."
            ) from error

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        """From a copy of its manifest and graph."""
        bundle = cls(_COPY, _parse(files.get(MANIFEST, b""), _COPY), {GRAPH: files.get(GRAPH, b"")})
        return bundle.in_memory()

    @classmethod
    def write(cls, folder: Path, manifest: Manifest, files: dict[str, bytes]) -> Self:
        """Write `files` and the manifest. The bundle's other files stay as they are."""
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        version = WORDS_FORMAT_VERSION if manifest.words else FORMAT_VERSION
        manifest = replace(manifest, sha256=manifest.sha256 | digests, format_version=version)
        record = {key: value for key, value in asdict(manifest).items() if value is not None}
        files = files | {MANIFEST: (json.dumps(record, indent=2) + "\n").encode()}
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():  # a full disk must not cost the bundle that was there
            (folder / f"{name}.partial").write_bytes(data)
        for name in files:
            (folder / f"{name}.partial").replace(folder / name)
        return cls(folder, manifest)

    def read(self, name: str) -> bytes:
        """One of its files, checked against the manifest."""
        if self.folder == _COPY and name not in self.files:
            raise BundleError(
                f"The collection's model {self.manifest.name}, with the hash {self.hash}, is too "
                "large to be stored with it, and is not loaded. Serve that bundle with `--model`, "
                "or reindex the collection with a model that is loaded."
            )
        path = self.folder / name
        try:
            data = self.files[name] if name in self.files else path.read_bytes()
        except OSError as error:
            raise BundleError(f"{path}: {error.strerror}. Copy the bundle again.") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.sha256.get(name):
            raise BundleError(f"{path} does not match its manifest. Copy the bundle again.")
        return data

    def in_memory(self) -> Self:
        """With a small graph read now, so that it no longer matters what happens to the folder."""
        path = self.folder / GRAPH
        if GRAPH not in self.files and path.is_file() and path.stat().st_size > _SMALL_BYTES:
            return self
        return replace(self, files={GRAPH: self.read(GRAPH)})

    def card(self, device: Literal["cuda", "cpu"]) -> ModelCard:
        manifest = self.manifest
        return ModelCard(
            name=manifest.name,
            tasks=list(manifest.tasks),
            labels=list(manifest.labels),
            parts=list(manifest.parts),
            hash=self.hash,
            device=device,
            data=manifest.data,
            terms=manifest.terms,
            figures=manifest.figures,
        )

    @cached_property
    def key(self) -> str:
        """Equal for bundles that give the same answers under the same name."""
        return f"{self.hash} {self.manifest.name}"

    @cached_property
    def hash(self) -> str:
        """Covers all that decides an answer, so equal hashes mean comparable embeddings."""
        manifest = self.manifest
        # What a bundle does not use is left out, so that a later format keeps its hash.
        geometry = {
            key: value for key, value in asdict(manifest.geometry).items() if value is not None
        }
        facts = [manifest.sha256.get(GRAPH), manifest.labels, geometry, *manifest.parts]
        if manifest.words:  # the towers count by their source, so another import of it will do
            facts.append(asdict(manifest.words))
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _parse(manifest: bytes, bundle: str | Path) -> Manifest:
    try:
        record = json.loads(manifest)
        if record["format_version"] > WORDS_FORMAT_VERSION:
            raise BundleError(
                f"The bundle {bundle} has format {record['format_version']}, and this release "
                f"reads up to {WORDS_FORMAT_VERSION}. Upgrade anypose."
            )
        return from_json(Manifest, record)
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(
            f"The manifest of {bundle} is damaged ({error}). Copy or export the bundle again."
        ) from error


def shipped() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED.glob(f"*/{MANIFEST}"))
