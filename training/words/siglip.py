"""A SigLIP model from the hub or a folder, through transformers."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...model.errors import AnyposeError

_FILES = ["*.json", "*.safetensors", "*.model", "README.md"]  # none of which is code or a pickle


class Siglip(NamedTuple):
    name: str
    licence: str | None
    model: Any
    tokenizer: Any
    tokenizer_file: bytes  # for the `tokenizers` library, which then pads as the text tower needs
    mean: Tensor  # of each colour channel, from 0 to 1
    deviation: Tensor

    def tokenize(self, sentences: list[str]) -> Tensor:
        length = self.model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "return_tensors": "pt"}
        return self.tokenizer(sentences, **options).input_ids


def load_siglip(source: str) -> Siglip:
    try:
        return _load(source)
    except ImportError as error:
        raise AnyposeError(
            f"Importing needs the extra `words`: pip install 'anypose[words]'. ({error})"
        ) from error
    except AnyposeError:
        raise
    except Exception as error:  # the hub's and transformers' errors share no other base
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise AnyposeError(
            f"{source} cannot be loaded: {cause}. Give a SigLIP model's folder, or its name on the "
            "hub, such as google/siglip-base-patch16-224."
        ) from error


def _load(source: str) -> Siglip:
    import transformers
    from huggingface_hub import ModelCard, snapshot_download
    from tokenizers import Tokenizer

    transformers.logging.set_verbosity_error()
    local = Path(source).is_dir()
    kind = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
    if kind != "siglip":
        raise AnyposeError(f"{source} is a model of the type {kind}. Only siglip is imported.")
    folder = Path(source if local else snapshot_download(source, allow_patterns=_FILES))
    loaded: Any = transformers.SiglipModel.from_pretrained(
        folder, use_safetensors=True, output_loading_info=True
    )
    model, report = loaded
    if report["missing_keys"]:
        raise AnyposeError(f"{source} lacks weights, such as {min(report['missing_keys'])}.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    length = model.config.text_config.max_position_embeddings
    light = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
    light.enable_padding(length=length, pad_id=tokenizer.pad_token_id)
    light.enable_truncation(length)
    pixels = json.loads((folder / "preprocessor_config.json").read_bytes())
    card = folder / "README.md"
    return Siglip(
        name=folder.resolve().name if local else source,
        licence=ModelCard.load(card).data.license if card.is_file() else None,
        model=model.float().eval(),
        tokenizer=tokenizer,
        tokenizer_file=light.to_str().encode(),
        mean=torch.tensor(pixels["image_mean"]),
        deviation=torch.tensor(pixels["image_std"]),
    )
