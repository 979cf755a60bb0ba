"""A bundle's terms follow all that went into it: its data, its first weights and its teachers."""

from collections.abc import Sequence
from pathlib import Path

from ...model.runtime.bundle import Bundle

_MODELNET = (
    "The weights come from research-only data: ModelNet (Wu et al., CVPR 2015) is for academic "
    "research only."
)


def terms_of(
    stated: str | None, folders: Sequence[Path], start: Bundle | None, teachers: Sequence[Bundle]
) -> str:
    unknown = [folder.resolve().name for folder in folders if not _is_modelnet(folder)]
    sentences = [stated] if stated else [f"Not stated for {name}." for name in unknown]
    if len(unknown) < len(folders):
        sentences.append(_MODELNET)
    sources = [("started", start)] if start else []
    for verb, bundle in sources + [("learnt", each) for each in teachers]:
        theirs = bundle.manifest.terms
        if theirs in " ".join(sentences):
            continue
        for said in sentences:
            theirs = " ".join(theirs.replace(said, "").split())
        if theirs:
            sentences += [f"It {verb} from {bundle.manifest.name}.", theirs]
    return " ".join(sentences)


def _is_modelnet(folder: Path) -> bool:
    """By its name, or by classes that no other data set has."""
    listed = folder / "shape_names.txt"
    classes = listed.read_bytes().split() if listed.is_file() else []
    classes += [bytes(path.relative_to(folder)) for path in folder.iterdir()]
    named = "modelnet" in f"{folder.name} {folder.resolve().name}".lower()
    return named or {b"glass_box", b"range_hood", b"xbox"} <= set(classes)
