"""What a bundle that knows words adds to its manifest, and its further files."""

from dataclasses import dataclass

IMAGE, IMAGE_GPU, TEXT = "image.onnx", "image-gpu.onnx", "text.onnx"
TOKENIZER, VECTORS, TYPICAL = "tokenizer.json", "names.npy", "typical.npy"

HOW_TO_GET = (
    "Make one with `anypose-train import google/siglip-base-patch16-224 --out words`, which needs "
    "the extra `words`, and load it with `--model words`."
)


@dataclass(frozen=True)
class WordsSettings:
    source: str  # a digest of the imported weights and tokenizer
    side: int  # of a picture, in pixels
    width: int  # of the towers' vectors
    logit_scale: float
    logit_bias: float
    # Azimuth and elevation, in degrees.
    cameras: tuple[tuple[float, ...], ...] = (
        (55.0, 25.0),
        (100.0, 10.0),
        (235.0, 25.0),
        (325.0, 40.0),
    )
    prompts: tuple[str, ...] = (
        "a grey 3d render of a {}.",
        "an untextured low poly 3d model of a {}, white background.",
    )
    network_share: float = 0.35  # of a similarity, that the way-up network's embedding decides
