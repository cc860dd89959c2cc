"""Linear layers through oneDNN, whose matrix product on a CPU beats that of torch's default library."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

_TYPICAL_ROWS = 64


class PackedLinear(torch.nn.Module):
    """The weights are laid out once. Doing so at each call costs three times the product of five rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None):
        super().__init__()
        weight = weight.detach().contiguous()
        self._linear = torch.nn.functional.linear
        if _suits(weight):
            weight, self._linear = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS), _linear
        self.weight, self.bias = weight, None if bias is None else bias.detach()

    def forward(self, rows: Tensor) -> Tensor:
        return self._linear(rows, self.weight, self.bias)


def fuse(*layers: Any) -> PackedLinear:
    """One layer that gives the outputs of several `torch.nn.Linear` side by side."""
    weight = torch.cat([layer.weight for layer in layers])
    if all(layer.bias is None for layer in layers):
        return PackedLinear(weight)
    biases = [weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias for layer in layers]
    return PackedLinear(weight, torch.cat(biases))


def pack_linears(module: Any) -> Any:
    """The module, with each of its linear layers replaced by a packed one."""
    for name, child in module.named_children():
        setattr(module, name, fuse(child) if isinstance(child, torch.nn.Linear) else pack_linears(child))
    return module


def tuned_for_cpu(network: Any) -> Any:
    """For any architecture: the weights stay unpacked, since some read their layers' weights directly."""
    for layer in network.modules():
        kind = type(layer).__name__
        if kind == "NewGELUActivation":
            layer.forward = partial(torch.nn.functional.gelu, approximate="tanh")
        elif kind in ("Linear", "Conv1D") and _suits(weight := layer.weight):
            if kind == "Conv1D":  # GPT-2's transposed layers, which are faster laid out as the others are
                weight = weight.T.contiguous()
                layer.weight.data = weight.T
            layer.forward = partial(_linear, weight=weight, bias=layer.bias)
    return network


def _suits(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    return weight.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
