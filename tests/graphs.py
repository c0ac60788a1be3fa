"""Small graphs with random weights, built without MXNet, and their expected outputs."""

import numpy as np

from gluonface.compiler.reference import interpret
from gluonface.core.anchors import pyramid_cells
from gluonface.core.graph import Graph, Level, Node
from gluonface.core.model_file import ModelFile


class GraphBuilder:
    """Each method adds a node and returns its name. The weights keep values near 1."""

    def __init__(self, seed=0):
        self.rng, self.nodes, self.tensors, self.levels = np.random.default_rng(seed), [], {}, []
        self.channels, self.strides = {}, {}
        self.image = self._add("input", (), 3, 1, mean=[120, 110, 100], std=[60, 55, 50])

    def _add(self, op, inputs, channels, map_stride, weights=None, **attributes):
        name, weights = f"{op}{len(self.nodes)}", weights or {}
        self.tensors.update({f"{name}.{role}": value.astype(np.float32) for role, value in weights.items()})
        self.nodes.append(Node(name, op, tuple(inputs), {role: f"{name}.{role}" for role in weights}, attributes))
        self.channels[name], self.strides[name] = channels, map_stride
        return name

    def _weight(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def conv(self, x, channels, kernel=1, stride=1, groups=1):
        weight = self._weight(channels, self.channels[x] // groups, kernel, kernel)
        weights = {"weight": weight, "bias": self.rng.normal(0, 0.3, channels)}
        return self._add("conv", [x], channels, self.strides[x] * stride, weights, stride=stride, groups=groups)

    def depthwise(self, x, kernel=3, stride=1):
        return self.conv(x, self.channels[x], kernel, stride, self.channels[x])

    def norm(self, x):
        gamma, variance = self.rng.uniform(0.7, 1.8, (2, self.channels[x]))
        beta, mean = self.rng.normal(0, 0.3, (2, self.channels[x]))
        weights = {"gamma": gamma, "beta": beta, "mean": mean, "variance": variance}
        return self._add("batch_norm", [x], self.channels[x], self.strides[x], weights, epsilon=0.01)

    def activate(self, x, kind="relu"):
        return self._add("activation", [x], self.channels[x], self.strides[x], kind=kind)

    def unit(self, x, channels, kernel=1, stride=1, kind="relu"):
        return self.activate(self.norm(self.conv(x, channels, kernel, stride)), kind)

    def join(self, op, *inputs):
        """add, upsample_add, scale or concat."""
        channels = sum(self.channels[x] for x in inputs) if op == "concat" else self.channels[inputs[0]]
        return self._add(op, inputs, channels, self.strides[inputs[0]])

    def max_pool(self, x):
        return self._add("max_pool", [x], self.channels[x], 2 * self.strides[x])

    def excite(self, x):
        pooled = self._add("global_pool", [x], self.channels[x], 0)
        factors = self.conv(self.activate(self.conv(pooled, 8)), self.channels[x])
        return self.join("scale", x, self.activate(factors, "hard_sigmoid"))

    def deform(self, x, channels, max_offset=1.0):
        """The field is large enough to drive many offsets to their bound."""
        field = self.conv(x, 27, 3)
        self.tensors[f"{field}.bias"][:18] *= 8 * min(max_offset, 8)
        weights = {"weight": self._weight(channels, self.channels[x], 3, 3)}
        return self._add("deform_conv", [x, field], channels, self.strides[x], weights, max_offset=max_offset)

    def bottleneck(self, x, wide, channels, kernel=3, stride=1, kind="relu6"):
        spread = self.activate(self.norm(self.depthwise(self.unit(x, wide, kind=kind), kernel, stride)), kind)
        narrow = self.norm(self.conv(spread, channels))
        return self.join("add", narrow, x) if (stride, channels) == (1, self.channels[x]) else narrow

    def level(self, gated, features):
        gate = self.conv(self.unit(gated, 8), 1, 3)
        self.levels.append(Level(self.strides[gated], gate, self.conv(features, 45)))

    def model(self):
        return ModelFile({}, Graph(tuple(self.nodes), tuple(self.levels)), self.tensors)


def small_pyramid(seed=0, max_offset=1.0):
    """PyramidKey in small: three levels with linear laterals, smoothing, a context module and a deformable layer."""
    net = GraphBuilder(seed)
    taps = [net.unit(net.conv(net.unit(net.image, 8, 3, 2), 4), 16)]
    for channels in (16, 48):
        taps.append(net.conv(net.depthwise(taps[-1], 3, 2), channels))
    merged = [net.norm(net.conv(taps[-1], 32))]
    for tap in taps[-2::-1]:
        merged.insert(0, net.join("upsample_add", net.norm(net.conv(tap, 32)), merged[0]))
    for x in merged:
        first = net.unit(net.unit(x, 32, 3), 16, 3)
        second = net.unit(first, 16, 3)
        context = net.join("concat", net.join("add", first, second), net.unit(second, 16, 3))
        net.level(x, net.activate(net.norm(net.deform(context, 32, max_offset))))
    return net.model()


def build_plain_pyramid(widths):
    """Plain 3×3 convolutions with these four channel counts: a stem, two residual stages, and three levels."""
    net = GraphBuilder()

    def add_residual_pair(x):
        return net.join("add", net.norm(net.conv(net.unit(x, net.channels[x], 3), net.channels[x], 3)), x)

    taps = [net.unit(net.unit(net.image, widths[0], 3, 2), widths[1], 3, 2)]
    taps.append(add_residual_pair(net.unit(taps[-1], widths[2], 3, 2)))
    taps.append(net.activate(add_residual_pair(net.unit(taps[-1], widths[3], 3, 2))))
    merged = [net.norm(net.conv(taps[-1], widths[2]))]
    for tap in taps[-2::-1]:
        merged.insert(0, net.join("upsample_add", net.norm(net.conv(tap, widths[2])), merged[0]))
    for x in merged:
        net.level(x, net.unit(add_residual_pair(x), widths[3], 3))
    return net.model()


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def expected_outputs(model, image):
    """All (M, 3) cells, their (M,) gate logits and their (M, 3, 15) values, by the reference interpreter."""
    maps, levels = interpret(model.graph, model.tensors, image), model.graph.levels
    cells = pyramid_cells(*image.shape[:2], tuple(level.stride for level in levels))
    logits = np.concatenate([maps[level.gate].ravel() for level in levels])
    return cells, logits, np.concatenate([maps[level.head].reshape(-1, 3, 15) for level in levels])


def splitting_logit(logits, share):
    """A logit that about `share` of the cells exceed, in a gap that rounding cannot cross."""
    ranked = np.concatenate([np.sort(logits)[::-1], [logits.min() - 1]])
    first = int(share * len(logits))
    gap = first + np.argmax(ranked[first:-1] - ranked[first + 1 :] > 1e-3)
    return float(ranked[gap : gap + 2].mean())
