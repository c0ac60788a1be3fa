"""The description of one training run. Readable without MXNet."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gluonface.core.errors import InputError
from gluonface.core.zoo import NetworkConfig
from gluonface.data.data_sets import DataSetConfig
from gluonface.training.recipes import Recipe

TRAINING_BACKENDS = ("tvm", "mxnet", "torch")


@dataclass(frozen=True)
class Run:
    """What to train, on what, and where. The options of `gluonface train` describe the fields.

    Attributes:
        data_sets: Those of a recipe file. Without any, `data` is the only data set.
    """

    data: Path
    output: Path
    config: NetworkConfig
    recipe: Recipe
    images: Path | None = None
    validation: Path | None = None
    allow_missing: bool = False
    init: str | None = None
    pretrained_base: bool = False
    seed: int = 0
    devices: str = "cpu"
    sync_norm: bool = False
    mixed_precision: bool = False
    loaders: int = 1
    cache: Path | None = None
    checkpoint_minutes: float = 3.0
    validate_every: int = 2000
    backend: str = "tvm"
    data_sets: tuple[DataSetConfig, ...] = ()

    def __post_init__(self) -> None:
        if self.init and self.pretrained_base:
            raise InputError("--init and --pretrained-base are two different starts: give one of them")
        if len(self.data_sets) > 1 and self.recipe.crops == "random":
            raise InputError(
                f"crops='random' takes one data set, not {len(self.data_sets)}: choose mosaics to mix them"
            )

    @property
    def checkpoint_path(self) -> Path:
        return self.output / "checkpoint.safetensors"

    @property
    def model_path(self) -> Path:
        return self.output / "model.safetensors"

    def require_same(
        self, saved: Mapping[str, object], requested: Mapping[str, object], held: str, advice: str
    ) -> None:
        """Refuse the first setting that differs from the saved one. `held` names what the output directory holds."""
        for key, value in saved.items():
            if requested[key] != value:
                raise InputError(f"{self.output} holds {held} {key} {value!r}, not {requested[key]!r}: {advice}")
