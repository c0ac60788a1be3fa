"""The reference back end: the Gluon network itself, run densely."""

import threading

import mxnet as mx
import numpy as np

from gluonface.core.anchors import ANCHORS_PER_CELL, VALUES_PER_ANCHOR, pyramid_cells
from gluonface.core.model_file import ModelFile
from gluonface.data.normalize import normalize_images
from gluonface.inference.interfaces import HeadOutput
from gluonface.model_zoo import load_model
from gluonface.nn.decoding import per_anchor


class MxnetBackend:
    """Computes every cell, and then keeps those that pass the gate."""

    _lock = threading.Lock()  # MXNet's front end is not thread-safe, and its thread count belongs to the process

    def __init__(self, model: ModelFile, threads: int = 1) -> None:
        self._threads = threads
        with self._lock:
            net = load_model(model)
            gates, heads = net.symbols()
            outputs = [
                mx.sym.concat(*(mx.sym.flatten(logits) for logits in gates), dim=1),
                mx.sym.concat(*(per_anchor(mx.sym, head) for head in heads), dim=1),
            ]
            self._block = mx.gluon.SymbolBlock(outputs, mx.sym.var("data", dtype="float32"), net.collect_params())
        self._strides = net.config.strides

    def run(self, image: np.ndarray, gate_threshold: float) -> HeadOutput:
        batch = normalize_images([image])
        with self._lock:
            mx.base.check_call(mx.base._LIB.MXSetNumOMPThreads(self._threads))
            gates, values = self._block(mx.nd.array(batch))
            passed = gates.sigmoid().asnumpy()[0] >= gate_threshold
            values = values.asnumpy().reshape(-1, ANCHORS_PER_CELL, VALUES_PER_ANCHOR)
        return HeadOutput(pyramid_cells(image.shape[0], image.shape[1], self._strides)[passed], values[passed])
