"""A device that computes on the CPU, and is as strict as a GPU about where tensors lie. It is not CUDA."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from softgate.components.scenes.splatting import rendering

DEVICE = torch.device("meta")


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        away = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        away.held = held
        return away

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("A tensor was left on the GPU.")


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.done = Counter()

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operation.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        away = any(isinstance(each, Away) for each in tensors)
        if away and any(each.is_cpu and each.ndim for each in tensors):
            raise RuntimeError(f"{name} was given tensors on two devices.")
        if kwargs.get("device"):
            away, kwargs["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        held_args, held_kwargs = tree_map_only(Away, lambda each: each.held, (args, kwargs))
        result = operation(*held_args, **held_kwargs)
        if not away:
            return result
        self.done[name] += 1
        if name.endswith("_") and isinstance(result, torch.Tensor):
            return args[0]
        return tree_map_only(torch.Tensor, Away, result)


class Literals(TorchFunctionMode):
    """These two would drop their numbers before any operation sees them."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor and isinstance(args[0], Away):
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function is torch.tensor and str(kwargs.get("device")) == DEVICE.type:
            del kwargs["device"]
            learnt = kwargs.pop("requires_grad", False)
            return torch.tensor(*args, **kwargs).to(DEVICE).requires_grad_(learnt)
        return function(*args, **kwargs)


@contextmanager
def stand_in_gpu():
    """Yields the count of each operation that ran on it."""
    with (
        patch.object(rendering, "_find_gpu", lambda: DEVICE.type),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        Literals(),
        Operations() as operations,
    ):
        yield operations.done
