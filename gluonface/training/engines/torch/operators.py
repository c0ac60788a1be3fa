"""The `mxnet.nd` operators that the losses call, with the same names and arguments, on PyTorch tensors."""

import numpy as np
import torch
from torch.nn import functional

broadcast_mul = torch.mul
clip = torch.clip
exp = torch.exp
maximum = torch.maximum
minimum = torch.minimum


def array(source: np.ndarray, device: torch.device, dtype: str) -> torch.Tensor:
    """`source` is converted to `dtype` on the device, so that masks are transferred as bytes."""
    return torch.from_numpy(source).to(device, non_blocking=True).to(getattr(torch, dtype))


def concat(*parts: torch.Tensor, dim: int) -> torch.Tensor:
    return torch.cat(parts, dim)


def slice_axis(data: torch.Tensor, axis: int, begin: int, end: int) -> torch.Tensor:
    return data.narrow(axis, begin, end - begin)


def smooth_l1(data: torch.Tensor, scalar: float) -> torch.Tensor:
    return functional.smooth_l1_loss(data, torch.zeros_like(data), reduction="none", beta=scalar**-2)


def split(data: torch.Tensor, num_outputs: int) -> tuple[torch.Tensor, ...]:
    return data.chunk(num_outputs, 1)


def take(data: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return data.index_select(0, indices)


def Activation(data: torch.Tensor, act_type: str) -> torch.Tensor:
    return {"softrelu": functional.softplus}[act_type](data)
