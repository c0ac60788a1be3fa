import numpy as np
import pytest
import safetensors.numpy

mx = pytest.importorskip("mxnet")

from gluoncv.model_zoo import model_store
from huggingface_hub import hf_hub_download

from gluonface import get_model
from gluonface.core.errors import InputError
from gluonface.core.zoo import model_config
from gluonface.data.normalize import normalize_images
from gluonface.model_zoo.imagenet import GLUONCV_CLASSIFIERS, TIMM_MOBILENET_V2


def plain_mobilenet(weights, x):
    """timm's MobileNetV2 on one (C, H, W) image, in NumPy. Returns the last tensor of each stride."""

    def layer(x, conv, norm, stride=1, clipped=True):
        w = weights[f"{conv}.weight"]
        padded = np.pad(x, [(0, 0), *[(w.shape[2] // 2,) * 2] * 2])
        windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (1, 2))[:, ::stride, ::stride]
        y = (
            np.einsum("cyxij,cij->cyx", windows, w[:, 0])
            if w.shape[1] == 1
            else np.einsum("cyxij,ocij->oyx", windows, w, optimize=True)
        )
        roles = ("weight", "bias", "running_mean", "running_var")
        scale, shift, mean, variance = (weights[f"{norm}.{role}"][:, None, None] for role in roles)
        y = (y - mean) / np.sqrt(variance + 1e-5) * scale + shift
        return y.clip(0, 6) if clipped else y

    x = layer(layer(x, "conv_stem", "bn1", 2), "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", clipped=False)
    taps = []
    for stage, (blocks, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)], 1):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            expanded = layer(x, f"{name}.conv_pw", f"{name}.bn1")
            if block == 0 and stride == 2:
                taps.append(expanded)
            y = layer(expanded, f"{name}.conv_dw", f"{name}.bn2", 1 if block else stride)
            x = layer(y, f"{name}.conv_pwl", f"{name}.bn3", clipped=False) + (x if block else 0)
    return [*taps[1:], layer(x, "conv_head", "bn2")]


def test_timms_weights_give_timms_features(portrait):
    try:
        weights = safetensors.numpy.load_file(hf_hub_download(TIMM_MOBILENET_V2, "model.safetensors"))
    except OSError as error:
        pytest.skip(f"huggingface.co cannot be reached: {error}")
    x = normalize_images([portrait[60:157, 170:291]])
    features = get_model("pyramidkey_mnetv2_100", pretrained_base=True).backbone(mx.nd.array(x))
    assert [tap.shape[1] for tap in features] == [144, 192, 576, 1280]
    for ours, theirs in zip(features, plain_mobilenet(weights, x[0]), strict=True):
        np.testing.assert_allclose(ours[0].asnumpy(), theirs, atol=2e-3)


@pytest.mark.parametrize("name", ["mnetv1_025", "mnetv2_025", "mnetv3_small", "mnetv3_large", "resnet101_v2"])
def test_gluoncvs_weights_give_gluoncvs_features(name, tmp_path, monkeypatch):
    config = model_config(f"pyramidkey_{name}")
    classifier = GLUONCV_CLASSIFIERS[config.backbone](config.width)
    classifier.initialize(mx.init.Xavier("gaussian", "in", 1))
    x = mx.nd.random.normal(shape=(1, 3, 64, 64))
    classifier(x)
    classifier.save_parameters(str(tmp_path / "download.params"))
    monkeypatch.setattr(model_store, "get_model_file", lambda *_, **__: str(tmp_path / "download.params"))
    pool_index = [isinstance(layer, mx.gluon.nn.GlobalAvgPool2D) for layer in classifier.features].index(True)
    expected = classifier.features[:pool_index](x).asnumpy()
    features = get_model(f"pyramidkey_{name}", pretrained_base=True).backbone(x)[-1].asnumpy()
    assert expected.any()
    np.testing.assert_allclose(features, expected, atol=1e-4 * abs(expected).max())


def test_a_failed_download_is_a_clear_error(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(model_store, "get_model_file", unreachable)
    with pytest.raises(InputError, match=r"could not get ImageNet weights.*no route"):
        get_model("pyramidkey_mnetv2_025", pretrained_base=True)
