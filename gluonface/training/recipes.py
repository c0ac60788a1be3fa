"""Named ways to train. Readable without MXNet."""

import math
from dataclasses import dataclass, replace
from typing import Any

from gluonface.core.errors import InputError
from gluonface.data.batches import BatchPlan
from gluonface.data.mosaic import MosaicPlan

_DENSE = BatchPlan(
    256,
    (
        MosaicPlan(3, 4, 2, 8, 32),
        MosaicPlan(3, 8, 2, 26, 84),
        MosaicPlan(1, 16, 2, 56, 110),
        MosaicPlan(1, 16, 1, 100, 240),
    ),
)
_WIDE = BatchPlan(384, (MosaicPlan(1, 4, 1, 8, 32), MosaicPlan(2, 8, 1, 24, 84), MosaicPlan(1, 16, 1, 56, 200)))
"""Faces with their surroundings, and more background, but few scenes to normalise by."""
_LARGE = BatchPlan(608, (MosaicPlan(1, 16, 2, 70, 250), MosaicPlan(1, 32, 1, 150, 560, background=0.25)))
"""In small crops the coarse levels only ever see padding close by, and learn that a face is always in the middle."""
_CLOSE = BatchPlan(896, (MosaicPlan(1, 32, 1, 380, 850, background=0.25),))
"""Whole faces of the sizes that the coarsest level is for."""
_SMALL = BatchPlan(128, (MosaicPlan(2, 4, 1, 8, 48), MosaicPlan(2, 8, 1, 32, 110)))
_ALL_SIZES = BatchPlan(
    768,
    (
        MosaicPlan(6, 4, 4, 7, 34, background=0.1),
        MosaicPlan(3, 8, 4, 24, 64, background=0.1),
        MosaicPlan(2, 8, 3, 40, 110),
        MosaicPlan(2, 16, 3, 60, 170),
        MosaicPlan(2, 16, 2, 110, 320),
        MosaicPlan(1, 32, 1, 250, 720, background=0.2),
    ),
)
"""For a GPU: one shape of batch, of 9.4 megapixels, with faces for every level."""
MOSAIC_CYCLES = {
    "standard": ((_DENSE, _DENSE, _DENSE, _LARGE), (*(_WIDE, _WIDE, _WIDE, _LARGE) * 2, _WIDE, _WIDE, _WIDE, _CLOSE)),
    "large": ((_ALL_SIZES,), (_ALL_SIZES,)),
    "small": ((_SMALL,), (_SMALL,)),
}
"""The batches that repeat before BatchNorm is frozen, and those after."""


@dataclass(frozen=True)
class Recipe:
    """How to train. docs/training.md explains each setting."""

    name: str
    objective: str = "quality"
    optimizer: str = "muon"
    crops: str = "standard"
    mosaic_multiple: int = 1
    enlarged_share: float = 0.0
    degraded_fraction: float = 0.0
    crop_size: int = 640
    batch_size: int = 8
    steps: int = 0
    epochs: float = 0.0
    rate: float = 0.006
    backbone_rate: float = 1.0
    schedule: str = "linear"
    warmup_steps: int = 60
    decay_share: float = 0.75
    deformable_share: float = 0.05
    frozen_norm_share: float = 0.1
    plain_relu: bool = True
    averaged_steps: int = 200
    mine_every: int = 0
    calibration_images: int = 600

    def __post_init__(self) -> None:
        choices = {
            "objective": ("quality", "paper"),
            "optimizer": ("muon", "sgd"),
            "crops": (*MOSAIC_CYCLES, "random"),
            "schedule": ("linear", "paper"),
        }
        for name, value in vars(self).items():
            if name in choices and value not in choices[name]:
                raise InputError(f"{name} is {value!r}; choose from {', '.join(choices[name])}")
            if isinstance(value, int | float) and not 0 <= value <= (
                1 if name.endswith(("_share", "_fraction")) else 1e12
            ):
                raise InputError(f"{name} cannot be {value}")
        if min(self.batch_size, self.mosaic_multiple) < 1 or self.crop_size < 32 or not (self.steps or self.epochs):
            raise InputError(
                "training needs a batch_size and mosaic_multiple from 1, a crop_size from 32, and some steps or epochs"
            )

    def total_steps(self, images: int, slots: int) -> int:
        """`steps` if set, or else enough for `epochs` over so many images, on so many devices."""
        return self.steps or math.ceil(self.epochs * images / (self.batch_size * slots))

    def get_first_frozen_step(self, total: int) -> int:
        return total - math.floor(self.frozen_norm_share * total)

    def compute_rate(self, step: int, total: int) -> float:
        if self.schedule == "paper":  # its 90 epochs, stretched over the run
            epoch = 90 * step / total
            return self.rate * (min(0.1 + 0.9 * epoch / 5, 1) if epoch < 50 else 0.1 if epoch < 70 else 0.01)
        decay = (total - step) / (self.decay_share * total) if self.decay_share else 1
        return self.rate * min((step + 1) / (self.warmup_steps + 1), decay, 1)


_LEAN = Recipe("lean", steps=20_000, mine_every=1_500)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        _LEAN,
        replace(
            _LEAN,
            name="steady",
            steps=2_000,
            decay_share=0,
            deformable_share=0,
            frozen_norm_share=0,
            calibration_images=0,
        ),
        replace(_LEAN, name="finetune", steps=500, rate=0.001, deformable_share=1, frozen_norm_share=1),
        Recipe(
            "paper",
            objective="paper",
            optimizer="sgd",
            crops="random",
            epochs=90,
            rate=0.01,
            schedule="paper",
            deformable_share=1,
            frozen_norm_share=0,
            plain_relu=False,
            averaged_steps=0,
        ),
    )
}


def get_recipe(name: str, **settings: Any) -> Recipe:
    """A named recipe with some of its settings replaced. Giving `epochs` drops the recipe's own `steps`."""
    if name not in RECIPES:
        raise InputError(f"{name!r} is no recipe; choose from {', '.join(RECIPES)}")
    if "epochs" in settings:
        settings.setdefault("steps", 0)
    return replace(RECIPES[name], **settings)
