"""NumPy's access to MXNet's arrays without a copy."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import mxnet as mx
import numpy as np


def view(array: mx.nd.NDArray) -> np.ndarray:
    """The memory of a float32 CPU array, which must outlive the view. MXNet must be idle while it is used."""
    address = ctypes.POINTER(ctypes.c_float)()
    mx.base.check_call(mx.base._LIB.MXNDArrayGetData(array.handle, ctypes.byref(address)))
    return np.ctypeslib.as_array(address, array.shape)


@contextmanager
def edit_array(array: mx.nd.NDArray) -> Iterator[np.ndarray]:
    """The array's values, to be changed in place. Only a GPU's are copied, there and back. MXNet must be idle."""
    if array.context.device_type == "cpu":
        yield view(array)
    else:
        values = array.asnumpy()
        yield values
        array[:] = values
