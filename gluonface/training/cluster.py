"""The devices of this process, and the other workers if MXNet's launcher started it."""

import os
import re
from collections.abc import Sequence

import mxnet as mx
import numpy as np

from gluonface.core.errors import InputError

SUM_KEY = 1_000_000
"""Above every key that the trainer gives to a parameter."""
SUM_LENGTH = 8


def parse_devices(text: str, backend: str = "mxnet") -> list[mx.Context]:
    """Text such as gpu0,gpu1 or cpu as MXNet contexts. The torch backend checks its GPUs itself."""
    devices = []
    for word in text.lower().replace(",", " ").split():
        match = re.fullmatch(r"(cpu|gpu):?(\d*)", word)
        if not match:
            raise InputError(f"{word!r} is no device; write cpu, gpu0 or gpu0,gpu1")
        devices.append(mx.Context(match[1], int(match[2] or 0)))
        if backend != "torch" and match[1] == "gpu" and devices[-1].device_id >= mx.context.num_gpus():
            gpu_count = mx.context.num_gpus()
            raise InputError(f"there is no {word}: this build of MXNet sees {gpu_count} GPUs; try --backend torch")
    if not devices or len(set(devices)) < len(devices):
        raise InputError(f"{text!r} must name one or more devices, each once")
    return devices


class Cluster:
    """Every worker must have the same number of devices. Each device of each worker has one slot of the data."""

    def __init__(self, devices: Sequence[mx.Context]) -> None:
        self.devices = list(devices)
        self.kvstore = mx.kv.create("dist_sync_device" if os.environ.get("DMLC_ROLE") == "worker" else "device")
        self.rank: int = self.kvstore.rank
        self.workers: int = self.kvstore.num_workers
        self.slots = self.workers * len(self.devices)
        self.own_slots = range(self.rank * len(self.devices), (self.rank + 1) * len(self.devices))
        self.kvstore.init(SUM_KEY, mx.nd.zeros(SUM_LENGTH))

    def sum(self, numbers: Sequence[float] | np.ndarray) -> list[float]:
        """Up to `SUM_LENGTH` numbers, each added up over the workers. All of them must call this together."""
        if self.workers == 1:
            return [float(number) for number in numbers]
        shared = mx.nd.array(np.pad(np.asarray(numbers), (0, SUM_LENGTH - len(numbers))))
        self.kvstore.pushpull(SUM_KEY, shared)
        return shared.asnumpy()[: len(numbers)].tolist()
