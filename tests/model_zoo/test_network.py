import math

import numpy as np
import pytest
from PIL import Image

mx = pytest.importorskip("mxnet")

import gluoncv

from gluonface import FaceDetector, get_model, get_model_list
from gluonface.compiler.shapes import infer_shapes
from gluonface.core.errors import InputError
from gluonface.core.overlaps import suppress
from gluonface.core.zoo import MODELS
from gluonface.inference.decode import candidates
from gluonface.model_zoo import export_model, load_model, load_test
from gluonface.model_zoo.export import export_graph
from tests.networks import random_network

SMALL = "pyramidkey_mnetv2_025"


@pytest.fixture
def photo(tmp_path, portrait):
    Image.fromarray(portrait[:301, 60:393]).save(tmp_path / "photo.png")
    return str(tmp_path / "photo.png")


@pytest.mark.parametrize("name", get_model_list())
def test_gluoncv_knows_the_name_and_the_listed_costs_are_true(name):
    net = gluoncv.model_zoo.get_model(name)
    graph, parameters = export_graph(net), net.named_parameters()
    tensors = {key: np.broadcast_to(0.0, parameter.shape) for key, parameter in parameters.items()}
    shapes = infer_shapes(graph, tensors)
    cells = {key: math.ceil(480 / 2**shape.shift) * math.ceil(640 / 2**shape.shift) for key, shape in shapes.items()}
    flop = sum(2 * tensors[n.weights["weight"]].size * cells[n.name] for n in graph.nodes if "weight" in n.weights)
    assert MODELS[name].gflop == round(flop / 1e9, 1)
    assert MODELS[name].parameters == sum(tensors[key].size for key, p in parameters.items() if p.grad_req != "null")


@pytest.mark.parametrize("name", get_model_list())
def test_every_normalisation_is_built_with_the_given_arguments(name):
    graph = export_graph(get_model(name, norm_kwargs={"epsilon": 0.25}))
    assert {node.attributes["epsilon"] for node in graph.nodes if node.op == "batch_norm"} == {0.25}


def test_the_pretrained_network_finds_what_the_detector_finds(photo):
    net = gluoncv.model_zoo.get_model(SMALL, pretrained=True)
    net.hybridize()
    x, image = load_test(photo)
    ids, scores, boxes, landmarks = (output[0].asnumpy() for output in net(x))
    detector = FaceDetector(gate=False)
    faces = detector.detect(photo)
    best = suppress(candidates(detector.finder.backend.run(image, 0), *image.shape[1::-1], 0.5))
    assert len(faces) == 1
    assert (ids[0], ids[-1], scores[-1]) == (0, -1, -1)
    np.testing.assert_allclose(scores[0], faces.scores[0], atol=1e-3)
    for expected, pixels in [(best, 0.05), (faces, 2)]:  # only the detector blends in the duplicates
        np.testing.assert_allclose(boxes[0], expected.boxes[0], atol=pixels)
        np.testing.assert_allclose(landmarks[0], expected.landmarks[0], atol=pixels)
    axes = gluoncv.utils.viz.plot_bbox(
        image, boxes, scores, ids, thresh=faces.scores[0] - 0.01, class_names=net.classes
    )
    assert len(axes.patches) == 1


@pytest.mark.filterwarnings("ignore:Cannot decide type")
def test_gluoncvs_presets_and_export_block_work(photo, tmp_path):
    net = get_model(SMALL, pretrained=True)
    x, image = gluoncv.data.transforms.presets.ssd.load_test(photo, short=200)
    expected = net(x)[2][0, 0].asnumpy()
    gluoncv.utils.export_block(str(tmp_path / "face"), net, data_shape=(64, 64, 3))
    files = str(tmp_path / "face-symbol.json"), ["data"], str(tmp_path / "face-0000.params")
    boxes = mx.gluon.SymbolBlock.imports(*files)(mx.nd.array(image[None]))[2]
    np.testing.assert_allclose(boxes[0, 0].asnumpy(), expected, atol=0.01)


def test_any_size_any_batch_and_set_nms():
    net = random_network(filters=8)
    net.hybridize()
    assert [o.shape for o in net(mx.nd.ones((2, 3, 1, 1)))] == [(2, 18, 1), (2, 18, 1), (2, 18, 4), (2, 18, 5, 2)]
    net.set_nms(post_nms=30)
    assert net(mx.nd.ones((1, 3, 67, 35)))[2].shape == (1, 30, 4)
    assert net(mx.nd.ones((1, 3, 1, 1)))[2].shape == (1, 18, 4)


def test_training_mode_gives_raw_outputs_with_gradients():
    net = random_network(filters=8, levels=3)
    with mx.autograd.record():
        values, gates, anchors = net(mx.nd.random.normal(shape=(2, 3, 32, 33)))
    values.backward()
    assert (values.shape, gates.shape, anchors.shape) == ((2, 84, 15), (2, 28), (2, 84, 3))
    assert net.named_parameters()["heads.0.2.0.field.weight"].grad().norm().asscalar() > 0


def test_a_network_survives_both_kinds_of_file(tmp_path):
    net = random_network(filters=8)
    export_model(net, tmp_path / "model.safetensors")
    net.save_parameters(str(tmp_path / "model.params"))
    again = get_model(SMALL, filters=8)
    again.load_parameters(str(tmp_path / "model.params"))
    for copy in (again, load_model(tmp_path / "model.safetensors")):
        np.testing.assert_equal(copy.tensors(), net.tensors())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pyramidkey_mnetv1_025", {"pretrained": True}, "has no trained weights"),
        (SMALL, {"pretrained": True, "context": "ssh"}, "need context='retina2'"),
        (SMALL, {"context": "other"}, "choose from ssh"),
        (SMALL, {"filters": 20}, "multiple of 8"),
        (SMALL, {"layers": 3}, "no setting"),
        ("yolo", {}, "not in the zoo"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(name, options, message):
    with pytest.raises(InputError, match=message):
        get_model(name, **options)
