"""Which device and precision a method runs in, and a torch state that is the same every time."""

import random
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from zslkit.errors import ZslkitError, warn

TOO_LARGE = "allocate memory|not enough memory|out of memory|size calculation overflow"


def resolve_device(name: str) -> torch.device:
    """For a method. Apple's GPU serves only the backbones, since it has no float64."""
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise ZslkitError('torch finds no device "mps" here. Set device to "cpu" or "auto".')
        name = "cpu"
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cuda" and (cause := _lacks_kernels(torch.device(name))):
            warn(f"{cause} The CPU is used instead.")
            name = "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(name)):
        raise ZslkitError(f'device must be "auto", "cpu", "cuda", "cuda:N" or "mps", not {name!r}.')
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ZslkitError(f'torch finds no device "{name}" here. Set device to "cpu" or "auto".')
    if device.type == "cuda" and (cause := _lacks_kernels(device)):
        raise ZslkitError(f'{cause} Or set device to "cpu".')
    return device


def _lacks_kernels(device: torch.device) -> str | None:
    """`is_available` is true also for a GPU that this build of torch cannot run anything on."""
    major, minor = own = torch.cuda.get_device_capability(device)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) serves the later GPUs of its generation, and PTX (compute) all later ones.
    if not builds or any(
        (int(first), int(second)) <= own and (kind == "compute" or int(first) == major)
        for kind, first, second in builds
    ):
        return None
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)} "
        f"(compute capability {major}.{minor}). To use it, install a build of torch that has."
    )


def equal_gpus() -> list[int]:
    """The visible ones of the current GPU's model. Another model can round differently."""
    name = torch.cuda.get_device_name
    return [number for number in range(torch.cuda.device_count()) if name(number) == name()]


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(re.search(TOO_LARGE, str(error)))


def device_name(device: torch.device) -> str:
    """The kind and model of a device, since another model can round differently."""
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.cpu.get_capabilities().get('cpu_name') or 'unknown'})"


def resolve_precision(name: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where it is native: emulated, it is far slower than fp32."""
    if name != "auto":
        return name
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        flags = torch.cpu.get_capabilities()
        native = (
            bool(flags.get("avx512_bf16") or flags.get("amx_bf16"))
            and torch.backends.mkldnn.is_available()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    return "bf16" if native else "fp32"


def for_backbone(device: str, precision: str = "auto") -> tuple[str, str]:
    """Both, resolved."""
    if precision not in ("auto", "fp32", "bf16"):
        raise ZslkitError(f'precision must be "auto", "fp32" or "bf16", not {precision!r}.')
    resolved = resolve_device(device)
    return device if device == "mps" else str(resolved), resolve_precision(precision, resolved)


@contextmanager
def isolated(seed: int, device: torch.device, threads: int) -> Iterator[None]:
    """Fix the random generators and the torch options that can change a result, and restore them.

    The thread count is one of them: it sets the order of sums, and training magnifies the
    difference in the last bit.
    """
    gpus = [device] if device.type == "cuda" else []
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        for matmul in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # type: ignore[attr-defined]
            stack.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
            matmul.fp32_precision = "ieee"
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        # Not `with torch.autocast(enabled=False)`: inside any autocast block, the bfloat16 copies
        # of weights are kept until the outermost one ends, and would never see an update.
        kind = device.type
        stack.callback(torch.set_autocast_enabled, kind, torch.is_autocast_enabled(kind))
        torch.set_autocast_enabled(kind, False)
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        torch.default_generator.manual_seed(seed)
        stack.callback(random.setstate, random.getstate())  # these two are for a user's method
        random.seed(int(seed))
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        for gpu in gpus:
            stack.enter_context(torch.cuda.device(gpu))
            torch.cuda.manual_seed(seed)
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise ZslkitError(
                f"Out of memory on {device}. Lower the parameters that set a size, such as hidden, "
                "latent, batch_size or samples, or use fewer features."
            ) from error
