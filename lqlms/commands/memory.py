"""Giving a class's memory back to the operating system when it leaves."""

import asyncio
import ctypes
import gc
import os
import platform
import sys
from typing import Any

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def restart_on_system_allocator() -> None:
    """Python's own keeps a whole megabyte for one surviving object, and only a new process can switch."""
    if _HAS_GLIBC and "PYTHONMALLOC" not in os.environ:
        os.environ["PYTHONMALLOC"] = "malloc"
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


class Attendance:
    """Frees memory whenever half of the visitors have gone. That pauses the rest, so not for each one."""

    def __init__(self) -> None:
        self._present = self._most = 0
        self._is_due = False

    def arrive(self) -> None:
        self._present += 1
        self._most = max(self._most, self._present)

    def leave(self, context: Any) -> None:
        self._present -= 1
        if self._present <= self._most / 2 and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(1, self._free)  # once Panel has taken the pages apart

    def _free(self) -> None:
        self._is_due, self._most = False, self._present
        gc.collect()
        if _HAS_GLIBC:
            ctypes.CDLL(None).malloc_trim(0)
