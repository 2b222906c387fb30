"""A pretend GPU, so that every method's device path runs in CI.

Tensors hold real values on the CPU, and each storage is marked as on the device or not. Mixing the
two kinds is an error, as under CUDA. The device has a random stream of its own, and each line of
the kit at which a real one would wait is counted.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from zslkit import files

PROPERTIES = {"device": torch.device("cuda", 0), "is_cpu": False, "is_cuda": True}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# The result of each of these, or its size, must be read on the CPU.
WAITING = {"_local_scalar_dense", "_linalg_check_errors", "_unique2", "bincount", "nonzero"}
WAITING |= {"repeat_interleave"}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def mark(tensor, there=True):
    tensor.untyped_storage().on_gpu = there
    return tensor


class Gpu:
    def __init__(self):
        self.waits = Counter()
        """By file and line of the kit."""
        self.stream = torch.Generator()
        self.placing = None
        """While it is True or False, every new tensor is on the device or not, unchecked."""

    @contextmanager
    def place(self, there):
        before, self.placing = self.placing, there
        try:
            yield
        finally:
            self.placing = before

    def wait(self):
        frame = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith(str(files.PACKAGE)):
            frame = frame.f_back
        if frame:
            self.waits[f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"] += 1

    def move(self, tensor, there, waits=True):
        if is_there(tensor) == there:
            return tensor
        if waits:
            self.wait()
        with self.place(there):
            return tensor.clone()


class Calls(TorchFunctionMode):
    """What Python code asks for: a tensor's device, a move, or a new tensor on a device."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        gpu, kwargs, name = self.gpu, dict(kwargs or {}), getattr(function, "__name__", "")
        first = next(iter(tree_leaves(args)), None)
        there = isinstance(first, Tensor) and is_there(first)
        if name == "__get__" and there and (asked := function.__self__.__name__) in PROPERTIES:
            return PROPERTIES[asked]
        if name in ("numpy", "__array__") and there:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "tolist" and there:
            gpu.wait()
        if name == "cpu":
            return gpu.move(first, False)
        if name == "to":
            return self._to(*args, **kwargs)
        if name in ("backward", "grad", "one_hot") and there:  # they make tensors of their own
            with gpu.place(True):
                return function(*args, **kwargs)
        if name != "_parse_to" and str(kwargs.get("device")).startswith("cuda"):
            kwargs["device"] = "cpu"
            if name in ("tensor", "as_tensor"):
                return gpu.move(function(*args, **kwargs), True)
            with gpu.place(True):
                return mark(function(*args, **kwargs))
        return function(*args, **kwargs)

    def _to(self, tensor, *args, non_blocking=False, copy=False, **kwargs):
        there = is_there(tensor)
        for value in [*args, *kwargs.values()]:
            if isinstance(value, Tensor):
                tensor, there = tensor.to(value.dtype), is_there(value)
            elif isinstance(value, torch.dtype):
                tensor = tensor.to(value)
            elif isinstance(value, str | torch.device):
                there = str(value).startswith("cuda")
        return self.gpu.move(tensor.clone() if copy else tensor, there, waits=not non_blocking)


class Kernels(TorchDispatchMode):
    """What would run on the device: its inputs must be there, and so are its results."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        gpu, kwargs, name = self.gpu, kwargs or {}, kernel.overloadpacket.__name__
        inputs = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        there = any(map(is_there, inputs)) if gpu.placing is None else gpu.placing
        if not there or name == "copy_":
            return kernel(*args, **kwargs)
        if name in INDEXING and is_there(args[0]):  # an index may be on the CPU, and is then sent
            indices = [index for index in args[1] if index is not None]
            if any(index.dtype == torch.bool or not is_there(index) for index in indices):
                gpu.wait()
            inputs = [value for value in inputs if not any(value is i for i in indices)]
        if gpu.placing is None and any(t.dim() and t.numel() and not is_there(t) for t in inputs):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {kernel}")
        if name in WAITING:
            gpu.wait()
        draws = torch.Tag.nondeterministic_seeded in kernel.tags
        with self._own_stream() if draws else nullcontext():
            results = kernel(*args, **kwargs)
        for value in tree_leaves(results):
            if isinstance(value, Tensor):
                mark(value)
        return results

    @contextmanager
    def _own_stream(self):
        kept = torch.get_rng_state()
        torch.set_rng_state(self.gpu.stream.get_state())
        yield
        self.gpu.stream.set_state(torch.get_rng_state())
        torch.set_rng_state(kept)


@contextmanager
def pretend(capability=(8, 0)):
    gpu, autocast, fork_rng = Gpu(), torch.autocast, torch.random.fork_rng
    step = torch.optim.Adam([torch.zeros(1)]).step.__func__

    def fused_step(optimizer):  # it checks the device by a way that no mode sees
        with torch._C.DisableTorchFunction(), gpu.place(True):
            step(optimizer)

    fused_step.hooked = True

    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "device": lambda _: nullcontext(),
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90", "sm_120", "compute_120"],
        "get_device_capability": lambda _=None: capability,
        "get_device_name": lambda _=None: "Pretend GPU",
        "manual_seed": lambda seed: gpu.stream.manual_seed(seed + 1),
        "_lazy_init": lambda: None,
    }
    with ExitStack() as stack:
        for context in [
            mock.patch.multiple(torch.cuda, **cuda),
            mock.patch.object(torch, "autocast", lambda _, *a, **k: autocast("cpu", *a, **k)),
            mock.patch.object(torch.random, "fork_rng", lambda devices: fork_rng(devices[:0])),
            mock.patch.object(torch.optim.Adam, "step", fused_step),
            Calls(gpu),
            Kernels(gpu),
        ]:
            stack.enter_context(context)
        yield gpu
