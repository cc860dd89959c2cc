"""Linear layers for the few rows that a beam has."""

from typing import Any

import torch

_TYPICAL_ROWS = 64


class PackedLinear(torch.nn.Module):
    """On a CPU the weights are laid out once for oneDNN.

    A plain `linear` does that again at every call, which for five rows costs three times the product itself.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None):
        super().__init__()
        self.packed = weight.device.type == "cpu" and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
        weight = weight.detach().contiguous()
        self.weight = (
            torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS) if self.packed else weight
        )
        self.bias = None if bias is None else bias.detach()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if self.packed:
            return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return torch.nn.functional.linear(rows, self.weight, self.bias)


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
