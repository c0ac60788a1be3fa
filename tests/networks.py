"""Networks with random weights that exercise every path."""

import mxnet as mx
import numpy as np

from gluonface import get_model
from gluonface.data.normalize import normalize_images


def random_network(name="pyramidkey_mnetv2_025", **settings):
    """Offsets are not zero, and each normalisation has real statistics, so that no layer fades or blows up."""
    from skimage.data import astronaut

    mx.random.seed(0)
    rng = np.random.default_rng(0)
    net = get_model(name, norm_kwargs={"momentum": 0, "epsilon": 0.05}, **settings)
    net.initialize(mx.init.Xavier("gaussian", "in", 1))
    changed = {}
    for key, parameter in net.named_parameters().items():
        if any(parameter is head[-1].weight for head in net.heads):
            changed[key] = rng.normal(0, 0.1, parameter.shape)
        elif parameter.grad_req != "null" and (".field." in key or key.endswith(("beta", "gamma"))):
            mean, deviation = (0.7, 0.1) if key.endswith("gamma") else (0.5 if key.endswith("beta") else 0, 0.1)
            changed[key] = rng.normal(mean, deviation, parameter.shape)
    net.load_tensors(changed)
    with mx.autograd.record():
        values, gates, _ = net(mx.nd.array(normalize_images([astronaut()[20:90, 150:250], astronaut()[300:370, :100]])))
    mx.autograd.backward([values, gates])  # MXNet updates the running statistics on the way back
    return net
