"""Where a model runs, and in what precision."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from beamcli.core.errors import BeamError, UsageError
from beamcli.core.settings import check_choice
from beamcli.formats.extras import require

Dtype = Literal["auto", "float32", "bfloat16"]


def choose_device(name: str = "auto") -> Any:
    """The torch device for "cpu", "mps", "cuda" or "cuda:N". "auto" is CUDA where there is such a GPU."""
    torch = require("torch")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch("cpu|mps|cuda(:[0-9]{1,2})?", name):
        raise UsageError(f"--device is {name!r}; choose auto, cpu, mps, cuda or cuda:N")
    kind, _, number = name.partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if int(number or 0) >= count:
        raise UsageError(
            f"--device is {name}, but torch sees {count} {kind.upper()} devices; use --device cpu"
        )
    return torch.device(kind, int(number or 0))


def choose_dtype(name: Dtype, device: Any) -> Any:
    """The torch type. "auto" is bfloat16 where the hardware computes in it; emulated, it is the slower."""
    torch = require("torch")
    check_choice("dtype", name, Dtype)
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def gpu_memory_checked() -> Iterator[None]:
    """Surrounds, or decorates, whatever allocates on the device."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator has an exception class for it. Its driver, cuBLAS and MPS just say so.
        if not re.search("out of memory|STATUS_ALLOC_FAILED", str(error)):
            raise
        raise BeamError(
            "the GPU ran out of memory; stop other programs that use it, choose a smaller model, "
            "batch, beam or window, or use --device cpu"
        ) from None
