"""ImageNet weights for the backbones."""

from collections.abc import Callable, Iterator

import numpy as np
import safetensors.numpy
from gluoncv.model_zoo import mobilenet, mobilenetv3, resnet
from huggingface_hub import hf_hub_download
from mxnet.gluon import HybridBlock

from gluonface.core.errors import InputError
from gluonface.core.zoo import PLAIN, NetworkConfig
from gluonface.nn.backbones import Backbone

TIMM_MOBILENET_V2 = "timm/mobilenetv2_100.ra_in1k"
TIMM_BLOCKS_PER_STAGE = (1, 2, 3, 4, 3, 3, 1)
TIMM_NORM_ROLES = ("weight", "bias", "running_mean", "running_var")
GLUONCV_CLASSIFIERS: dict[str, Callable[..., HybridBlock]] = {
    "mnetv1": mobilenet.get_mobilenet,
    "mnetv2": mobilenet.get_mobilenet_v2,
    "mnetv3_small": lambda width, **options: mobilenetv3.get_mobilenet_v3("small", width, **options),
    "mnetv3_large": lambda width, **options: mobilenetv3.get_mobilenet_v3("large", width, **options),
    "resnet101_v2": lambda _, **options: resnet.resnet101_v2(**options),
    "resnet152_v2": lambda _, **options: resnet.resnet152_v2(**options),
}


def imagenet_source(config: NetworkConfig) -> str:
    """Where this backbone's weights come from."""
    return TIMM_MOBILENET_V2 if (config.backbone, config.width) == ("mnetv2", 1.0) else "GluonCV"


def imagenet_tensors(config: NetworkConfig, root: str = "~/.mxnet/models") -> dict[str, np.ndarray]:
    """Download the backbone's weights, named as `PyramidKey` names them. GluonCV keeps its downloads in `root`."""
    if config.backbone == PLAIN:
        raise InputError(f"backbone={PLAIN!r} has no ImageNet weights: train it without pretrained_base")
    source = imagenet_source(config)
    try:
        if source == TIMM_MOBILENET_V2:
            weights = safetensors.numpy.load_file(hf_hub_download(source, "model.safetensors"))
            values = [weights[name] for name in _iterate_timm_names()]
        else:
            classifier = GLUONCV_CLASSIFIERS[config.backbone](config.width, pretrained=True, root=root)
            values = [parameter.data().asnumpy() for parameter in classifier.features.collect_params().values()]
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"could not get ImageNet weights for {config.backbone} at width {config.width} from {source}: {error}"
        ) from error
    # Both lists are in layer order. MobileNetV3's `features` end with a layer of the classifier, which is dropped.
    return dict(zip(Backbone(config)._collect_params_with_prefix("backbone"), values, strict=False))


def _iterate_timm_names() -> Iterator[str]:
    """The names of the weights of timm's MobileNetV2, in the order of the backbone's parameters."""
    layers = [("conv_stem", "bn1")]
    for stage, count in enumerate(TIMM_BLOCKS_PER_STAGE):
        convolutions = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
        for prefix in (f"blocks.{stage}.{block}" for block in range(count)):
            layers += [(f"{prefix}.{name}", f"{prefix}.bn{number}") for number, name in enumerate(convolutions, 1)]
    for convolution, norm in [*layers, ("conv_head", "bn2")]:
        yield f"{convolution}.weight"
        yield from (f"{norm}.{role}" for role in TIMM_NORM_ROLES)
