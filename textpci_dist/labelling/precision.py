"""Choosing a model's precision by the hardware that will run it."""

from pathlib import Path
from typing import Literal

Precision = Literal["float32", "bfloat16"]
# Stored scores are used in this order.
PRECISIONS: tuple[Precision, ...] = ("float32", "bfloat16")
_PROCESSOR = Path("/proc/cpuinfo")


def precision_of_this_cpu() -> Precision:
    """Without instructions of its own, bfloat16 is several times slower than float32."""
    flags = _PROCESSOR.read_text(encoding="utf-8").split() if _PROCESSOR.exists() else []
    return "float32" if {"avx512_bf16", "amx_bf16"}.isdisjoint(flags) else "bfloat16"
