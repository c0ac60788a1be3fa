"""Building networks, by name or from a model file."""

import os
from dataclasses import asdict
from functools import partial
from typing import Any

import mxnet as mx
from mxnet.gluon import nn

from gluonface.core.errors import InputError
from gluonface.core.model_file import ModelFile, shipped_models
from gluonface.core.zoo import NetworkConfig, model_config
from gluonface.model_zoo.imagenet import imagenet_tensors
from gluonface.model_zoo.network import Contexts, PyramidKey
from gluonface.nn.layers import NormLayer


def build(config: NetworkConfig, norm_layer: NormLayer = nn.BatchNorm) -> PyramidKey:
    """A network whose parameters have shapes but no values yet."""
    net = PyramidKey(config, norm_layer)
    net.resolve_shapes()
    return net


def load_model(model: ModelFile | str | os.PathLike[str], ctx: Contexts = None) -> PyramidKey:
    """The Gluon network of a model file."""
    model = model if isinstance(model, ModelFile) else ModelFile.load(model)
    epsilon = next(node.attributes["epsilon"] for node in model.graph.nodes if node.op == "batch_norm")
    net = build(NetworkConfig(**model.config), partial(nn.BatchNorm, epsilon=epsilon))
    net.load_tensors(model.tensors, ctx or mx.cpu())
    return net


def get_model(
    name: str,
    pretrained: bool = False,
    pretrained_base: bool = False,
    ctx: Contexts = None,
    root: str = "~/.mxnet/models",
    norm_layer: NormLayer = nn.BatchNorm,
    norm_kwargs: dict[str, Any] | None = None,
    **settings: Any,
) -> PyramidKey:
    """A network of the zoo. As in GluonCV, call `initialize()` on it unless it is `pretrained`.

    Args:
        name: One of `get_model_list()`.
        pretrained: Load the face detection weights that come with the package.
        pretrained_base: Download ImageNet weights for the backbone.
        ctx: The devices for the loaded weights; the CPU by default.
        root: The directory of GluonCV's downloads.
        norm_layer: The normalisation block, built with `norm_kwargs`.
        settings: Fields of `NetworkConfig`, such as `context`, `filters`, `levels` and `deformable`.
    """
    config = model_config(name, **settings)
    net = build(config, partial(norm_layer, **norm_kwargs or {}))
    if pretrained:
        if name.lower() not in shipped_models():
            raise InputError(
                f"{name} has no trained weights; {', '.join(shipped_models())} has. Pass pretrained_base=True for an "
                "ImageNet backbone, and train it with `gluonface train`"
            )
        model = ModelFile.load(name)
        if differing := [key for key, value in asdict(config).items() if model.config[key] != value]:
            raise InputError(f"the weights of {name} need {differing[0]}={model.config[differing[0]]!r}")
        net.load_tensors(model.tensors, ctx or mx.cpu())
    elif pretrained_base:
        net.load_tensors(imagenet_tensors(config, root), ctx or mx.cpu())
    return net
