"""The settings of cascade training."""

from dataclasses import dataclass

from gluonface.core.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The defaults trained the shipped cascade.

    Attributes:
        detection_rate: The minimum fraction of the held-out faces that each stage keeps.
        false_positive_rate: The maximum fraction of its negatives that each stage passes.
        target: Training ends when the whole cascade accepts at most this fraction of background windows.
        max_stages: Training also ends with this many stages.
        max_stumps: A stage ends with this many stumps, even if it passes too many negatives.
        positives: Jittered faces for each stage.
        negatives: Background windows for each stage.
        feature_share: The random fraction of the features that each round searches.
        round_patches: The size of the weighted sample of patches that each round searches.
        seed: The same seed, data and machine give the same cascade.
    """

    detection_rate: float = 0.995
    false_positive_rate: float = 0.5
    target: float = 3e-6
    max_stages: int = 40
    max_stumps: int = 300
    positives: int = 40_000
    negatives: int = 24_000
    feature_share: float = 0.06
    round_patches: int = 4800
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("detection_rate", "false_positive_rate", "target", "feature_share"):
            if not 0 < getattr(self, name) <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, not {getattr(self, name)}")
        for name in ("max_stages", "max_stumps", "positives", "negatives", "round_patches"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.seed < 0:
            raise InputError(f"seed must not be negative, and is {self.seed}")
