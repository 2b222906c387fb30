"""Clocks and gauges."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any

import torch

from zslkit import hardware

GB = 10**9
RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


def seconds(action: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def fresh_process() -> ProcessPoolExecutor:
    """Its peak memory is its own. A spawned process would inherit that of this one."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))


def alone(action: Callable[..., Any], *arguments: Any) -> Any:
    with fresh_process() as process:
        return process.submit(action, *arguments).result()


def peak_memory(device: str = "cpu") -> float:
    """In GB: of this process, with its libraries and data, or of its tensors on a GPU."""
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device) / GB
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / GB


def precisions(device: str) -> list[str]:
    """fp32, and bfloat16 where it is native."""
    return [*dict.fromkeys(["fp32", hardware.resolve_precision("auto", torch.device(device))])]


def two_cores() -> float:
    """What two processes multiply in the time that one takes alone. Two cores may share a unit."""

    def work(count: int) -> list[float]:
        calls = [pool.submit(seconds, matmul_peak, "cpu", "fp32") for _ in range(count)]
        return [call.result() for call in calls]

    with ProcessPoolExecutor(2, multiprocessing.get_context("forkserver")) as pool:
        work(2)
        return median(2 * work(1)[0] / max(work(2)) for _ in range(3))


def matmul_peak(device: str, precision: str) -> float:
    """Operations a second in the fastest of ten large square products, on one thread."""
    size, dtype = 2048 if device == "cpu" else 8192, {"fp32": torch.float32, "bf16": torch.bfloat16}
    with hardware.isolated(0, torch.device(device), 1):
        a, b, product = torch.randn(3, size, size, dtype=dtype[precision], device=device)
        return 2 * size**3 / min(seconds(torch.mm, a, b, out=product) for _ in range(10))
