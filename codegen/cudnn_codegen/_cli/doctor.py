"""`cudnn-gen doctor`, the only part of the generator that imports the bindings."""

from __future__ import annotations

import importlib
import platform
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from cudnn_bindings._runtime.loader.diagnosis import Diagnosis, Found

_REGENERATE = "Run `make generate` in a checkout, or reinstall cudnn-gen."


def doctor() -> None:
    """Show the cuDNN libraries, the driver and the GPUs here, and any conflict among them."""
    _section("Python", [f"{platform.python_version()} on {platform.platform()}", sys.executable])
    findings = _examine()
    if not findings:
        print("No problems found.")
        return
    _section("Problems", ["- " + finding.replace("\n", "\n    ") for finding in findings])
    raise typer.Exit(1)


def _examine() -> list[str]:
    """Print what there is, and return what is wrong with it."""
    try:
        from cudnn_bindings import MAJORS
        from cudnn_bindings._runtime.loader.diagnosis import diagnose
    except Exception as error:  # Missing or damaged output can raise anything.
        return [f"The bindings cannot be imported ({error!r}). {_REGENERATE}"]

    releases, findings = [], []
    for major in MAJORS:
        try:
            release = importlib.import_module(f"cudnn_bindings.v{major}").RELEASE
        except Exception as error:
            findings.append(f"cudnn_bindings.v{major} is broken ({error!r}). {_REGENERATE}")
        else:
            releases.append(f"v{major}, generated from {release}")
    _section("Bindings", releases)

    diagnosis = diagnose(MAJORS)
    _section("cuDNN", [line for found in diagnosis.installs for line in _install_lines(found)])
    _section("GPU", list(_gpu_lines(diagnosis)))
    return [*findings, *diagnosis.findings]


def _install_lines(found: Found) -> Iterator[str]:
    candidate, trial = found.candidate, found.trial
    if trial is None:
        title = f"{candidate.major}, unusable"
    else:
        title = f"{'.'.join(map(str, trial.version))} for CUDA {_cuda(trial.cuda)}"
    chosen = f", chosen for v{candidate.major}" if found.chosen else ""
    yield f"{title} ({candidate.origin.value}){chosen}"
    yield f"  {candidate.path}"
    if trial and trial.parts_folder != candidate.path.parent:
        yield f"  with the sub-libraries in {trial.parts_folder}"


def _gpu_lines(diagnosis: Diagnosis) -> Iterator[str]:
    driver = diagnosis.driver
    yield f"Driver for CUDA {_cuda(driver.cuda)}" if driver else "No NVIDIA driver"
    if driver and driver.gpus:
        yield from (f"{index}: {gpu}" for index, gpu in enumerate(driver.gpus))
    else:
        yield "No GPU: descriptors and shape queries work, but nothing that needs a handle"


def _cuda(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _section(title: str, lines: list[str]) -> None:
    print(title, *(f"  {line}" for line in lines or ["none"]), "", sep="\n", flush=True)
