"""The presets, Table 5's models, and changes to them from the command line."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from ..model.errors import AnyposeError
from ..model.geometry.settings import GeometrySettings
from ..model.network.config import NetworkConfig
from ..model.runtime.records import from_json

Protocol = Literal["z", "so3"]
PresetName = Literal["compact", "wide", "paper"]
Task = Literal["classify", "segment", "embed"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of the `compact` preset."""

    epochs: int = 300  # 0 leaves the length to the time budget
    least_steps: int = 0  # bounds on the length that `epochs` gives; 0 is none
    most_steps: int = 0
    batch_size: int = 64
    optimiser: Literal["muon", "adamw"] = "muon"
    learning_rate: float = 4e-3
    weight_decay: float = 0.08
    sharpness: float = 0.0  # how far uphill gradients are taken, as a share of the weights
    schedule: Literal["linear", "cosine"] = "linear"
    smoothing: float = 0.2
    registration: float = 0.02  # weight of each of Eq. 10's two terms
    temperature: float = 1 / 16  # Eq. 9's t
    pairing: float = 0.5  # weight of the loss between two views of a shape; 0 draws one view
    contrast: float = 0.0  # weight of telling the batch's shapes apart by their pooled features
    self_training: float = 0.5  # weight of its own confident parts, on shapes that have none
    token_loss: float = 0.7  # weight of each token's own guess at the class
    upright: float = 0.5  # share of the class loss that takes the shapes to stand on their up axis
    least_tokens: float = 0.5  # a batch keeps from this share of its tokens to all
    balance: float = 0.3  # 0 draws every shape equally often, 1 every class
    stretch: float = 1.3  # each axis is scaled by up to this factor, or its inverse
    bent: float = 0.4  # share of shapes that are bent a little
    rough: float = 0.35  # share of views that are given a scanner's defects
    scanned: float = 0.0  # share of views that are depth images, or have a floor round them
    grafted: float = 0.0  # share of shapes that get a piece, and some of the label, of another
    others: float = 0.125  # share of a batch that comes from --others, if given
    invented: float = 0.0  # share of a batch that is made up
    distorted: float = 0.0  # share of a batch that is the data's shapes, changed out of their class
    exposure: float = 0.3  # weight of having no opinion on shapes of no class
    telling: float = 0.0  # weight of telling those from the shapes that have one
    taught: float = 0.7  # share of each label that comes from --teacher, if given
    echo: int = 1  # steps that learn from each prepared view
    cuda_graphs: bool = False  # replay each step as one graph, on a single GPU with bfloat16
    flips: bool = True  # reverse global axes at random
    validation: float = 0.05  # share of each class that is held out
    protocol: Protocol = "so3"
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.validation < 1:
            raise ValueError("validation must be between 0 and 1, as export calibrates on it")
        if not 0 < self.least_tokens <= 1:
            raise ValueError("least_tokens must be above 0, and at most 1")
        if self.echo < 1 or not 0 <= self.taught <= 1:
            raise ValueError("echo must be 1 or more, and taught from 0 to 1")
        if not 0 <= self.others + self.invented + self.distorted < 1:
            raise ValueError(
                "others, invented and distorted must leave some of a batch to the data"
            )


@dataclass(frozen=True)
class Preset:
    name: str
    geometry: GeometrySettings = field(default_factory=GeometrySettings)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    recipe: Recipe = field(default_factory=Recipe)

    def __post_init__(self) -> None:
        if self.network.upright_width and not self.geometry.surveyed:
            raise ValueError("upright_width needs surveyed")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with the named settings replaced, whichever section each is in."""
        record = asdict(self)
        sections = [section for section in record.values() if isinstance(section, dict)]
        for name, value in changes.items():
            owner = next((section for section in sections if name in section), None)
            if owner is None:
                known = ", ".join(key for section in sections for key in section)
                raise AnyposeError(f"There is no setting '{name}'. There are: {known}.")
            owner[name] = value
        try:
            return from_json(type(self), record)
        except ValueError as error:
            raise AnyposeError(f"A setting is wrong: {error}") from error


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """NAME=VALUE pairs, each value being JSON or a bare word."""
    changes = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        try:
            changes[name] = json.loads(value)
        except json.JSONDecodeError:
            changes[name] = value
    return changes


_SURVEYED = GeometrySettings(axes="planes", surveyed=1024)
PRESETS = {
    "compact": Preset(
        "compact", _SURVEYED, NetworkConfig(local_patch=(), blocks=2, upright_width=128)
    ),
    "wide": Preset(
        "wide",
        _SURVEYED,
        NetworkConfig(
            local_patch=(),
            patch_width=96,
            local_group=(96, 128),
            global_group=(96,),
            width=192,
            heads=6,
            key_width=96,
            offset_hidden=(320,),
            upright_width=192,
            fused_width=384,
            embedding_width=384,
        ),
    ),
    "paper": Preset(
        "paper",
        GeometrySettings(
            centres=512, patch_size=64, tokens=128, group_size=32, tangent="barycentre"
        ),
        NetworkConfig(
            local_patch=(64, 128),
            global_patch=(64, 128),
            patch_width=128,
            local_group=(256, 256),
            global_group=(256, 256),
            width=256,
            blocks=4,
            heads=1,
            key_width=64,
            offset_hidden=(),
            angle_width=64,
            angle_step=15.0,
            relative_pose=False,
            fused_width=1024,
            mean_pooling=False,
            embedding_width=512,
            dropout=0.5,
            projection_width=512,
        ),
        replace(
            Recipe(),
            epochs=250,
            batch_size=32,
            optimiser="adamw",
            learning_rate=1e-3,
            weight_decay=5e-4,
            schedule="cosine",
            smoothing=0.2,
            registration=1.0,
            temperature=1 / 64,
            pairing=0.0,
            token_loss=0.0,
            least_tokens=1.0,
            balance=0.0,
            stretch=1.5,
            bent=0.0,
            rough=0.0,
        ),
    ),
}

# How the recipe changes for a run that starts from a bundle of other classes.
_SHORT = {"epochs": 100, "least_steps": 500, "most_steps": 20_000, "validation": 0.1}
_SHORT |= {"upright": 0}  # users' files lie any way up
ADAPTING: dict[Task, dict[str, Any]] = {
    "classify": _SHORT
    | {"learning_rate": 2e-3, "smoothing": 0.1, "balance": 0.7, "stretch": 1.15, "rough": 0.2}
    | {"least_steps": 300},
    "segment": _SHORT
    | {"learning_rate": 3e-3, "smoothing": 0.1, "balance": 0.7, "token_loss": 0.2}
    | {"batch_size": 32, "stretch": 1.4, "bent": 0.6, "rough": 0.25, "epochs": 200},
    "embed": _SHORT
    | {"learning_rate": 1e-3, "contrast": 1, "token_loss": 0, "registration": 0}
    | {"stretch": 1.1, "bent": 0, "rough": 0.1},
}

TABLE_5: dict[str, dict[str, bool]] = {
    "A": {"self_angles": False, "cross_angles": False},
    "B": {"cross_angles": False},
    "C": {"self_angles": False},
    "D": {"attend_global": True},
    "E": {"summed_logits": False},
    "F": {"register_local": False, "register_global": False},
    "G": {"register_global": False},
    "H": {"register_local": False},
}
