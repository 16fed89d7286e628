"""The package on the emulated GPU, which ctest names in CONVOY_EMULATOR."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import pytest
from convoy._library import library_path
from helpers import python, run_founding_script, write_bars_as_mnist

EMULATOR = Path(os.environ.get("CONVOY_EMULATOR", "absent"))
if not (EMULATOR / "cudnn9").is_dir():
    pytest.skip(
        "needs the GPU emulator, and so the CUDA toolkit", allow_module_level=True
    )


def test_the_founding_script_runs_on_it() -> None:
    write_bars_as_mnist(Path("sets/mnist"), 9)
    data, gpu = str(Path("sets").resolve()), str(EMULATOR / "cudnn9")
    losses, said = run_founding_script(2, CONVOY_DATA=data, CONVOY_CUDA_PATH=gpu)
    assert losses[1] < losses[0]
    assert "Running on GPU 0" in said


def test_nvidias_packages_are_found_in_the_running_python() -> None:
    site = Path("elsewhere/site-packages").resolve()
    shutil.copytree(EMULATOR / "cudnn9", site / "nvidia/cudnn/lib", symlinks=True)
    code = f"import sys; sys.path.append({str(site)!r}); import convoy; convoy.doctor()"
    printed = python("-c", code).stdout
    assert "GPU ready" in printed
    assert "site-packages/nvidia/cudnn/lib" in printed


def test_a_moved_library_runs_the_helper_beside_it() -> None:
    shutil.copy(library_path(), "libconvoy_c.so")
    helper = Path("convoy-probe")
    helper.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    helper.chmod(0o755)
    variables = {"CONVOY_CUDA_PATH": str(EMULATOR / "cudnn9")}
    python("-m", "convoy", "doctor", CONVOY_C_LIBRARY="libconvoy_c.so", **variables)
    assert Path("convoy-probe.ran").exists()
