"""Groups a backbone's layers into the stages whose outputs the pyramid reads."""

from mxnet.gluon import HybridBlock

FIRST_STAGE_STRIDE = 4


class StageList:
    """Collects layers in execution order. Each stage ends with the last layer of stride 4, 8, 16 or 32.

    A layer's position in `stages` is part of its weights' names in a model file.
    """

    def __init__(self) -> None:
        self.stages: list[list[HybridBlock]] = [[]]
        self._total_stride = 1

    def add_layers(self, *layers: HybridBlock, stride: int = 1) -> None:
        """`stride` is that of the first of `layers`. The others must have stride 1."""
        self._total_stride *= stride
        if stride > 1 and self._total_stride > FIRST_STAGE_STRIDE:
            self.stages.append([])
        self.stages[-1] += layers
