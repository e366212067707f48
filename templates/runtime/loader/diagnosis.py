"""What `cudnn-gen doctor` reports. Nothing is loaded into the process that asks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from ..errors import LibraryError
from . import companions
from .candidates import Candidate, ask_pathfinder_apart, discover, from_variable
from .choosing import not_found, unsupported
from .driver import Driver, query_driver
from .folders import same_file
from .install import inspect
from .isolation import isolated
from .loading import load_install, query, run_version_checks
from .versions import Version


@dataclass(frozen=True)
class Trial:
    """What loading an install showed. `cuda` is the CUDA it was built for, as 12080 for 12.8."""

    version: Version
    cuda: int
    parts_folder: Path
    missing_companions: tuple[str, ...]


@dataclass(frozen=True)
class Found:
    """An install, with either its trial or the `problem` that ended it."""

    candidate: Candidate
    chosen: bool
    trial: Trial | None
    problem: str = ""


@dataclass(frozen=True)
class Diagnosis:
    installs: tuple[Found, ...]
    driver: Driver | None
    findings: tuple[str, ...]


def diagnose(supported: Sequence[int]) -> Diagnosis:
    """Try every install, and ask the driver. `supported` are the majors that have bindings."""
    findings: list[str] = []
    named: list[Candidate] | None = None
    driver = None
    try:
        named = from_variable()
    except LibraryError as error:
        findings.append(str(error))
    try:
        driver = isolated("the NVIDIA driver", query_driver)
    except LibraryError as error:
        findings.append(str(error))
    if driver and driver.error:
        findings.append(
            f"The NVIDIA driver does not start ({driver.error}). If it was just updated, reboot; "
            "in a container, check that the GPU is passed in."
        )

    installs: list[Found] = []
    candidates = _distinct([*(named or ()), *discover(pathfinder=ask_pathfinder_apart)])
    for candidate in candidates:
        is_first = all(each.candidate.major != candidate.major for each in installs)
        # While the variable is wrong, every load fails, so nothing is chosen.
        chosen = is_first and named is not None and candidate.major in supported
        installs.append(_try(candidate, chosen))

    if not candidates:
        findings.append(not_found(max(supported, default=9), []))
    elif all(each.major not in supported for each in named or candidates):
        findings.append(unsupported(supported, named or candidates))
    for found in installs:
        findings += _install_findings(found, driver)
    findings += _wheel_findings()
    return Diagnosis(tuple(installs), driver, tuple(findings))


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """One for each install. Two folders of links can share a main library and nothing else."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if not any(
            same_file(candidate.path, each.path)
            and same_file(candidate.path.parent, each.path.parent)
            for each in kept
        ):
            kept.append(candidate)
    return kept


def _try(candidate: Candidate, chosen: bool) -> Found:
    try:
        return Found(candidate, chosen, isolated(str(candidate.path), _trial, candidate))
    except LibraryError as error:
        return Found(candidate, chosen, None, str(error).strip())


def _trial(candidate: Candidate) -> Trial:
    install = inspect(candidate)
    version = load_install(install).version
    run_version_checks(install)
    cuda = query(install, "cudnnGetCudartVersion")
    missing = companions.missing(install, cuda // 1000)
    return Trial(version, cuda, install.core.path.parent, tuple(missing))


def _install_findings(found: Found, driver: Driver | None) -> Iterator[str]:
    if found.trial is None:
        yield found.problem
        return
    if not found.chosen or driver is None:
        return
    path, cuda = found.candidate.path, found.trial.cuda // 1000
    if cuda > driver.cuda // 1000 > 0:
        yield (
            f"{path} is built for CUDA {cuda}, but the driver runs only CUDA "
            f"{driver.cuda // 1000}. Update the driver, or replace this cuDNN with a build for "
            f"CUDA {driver.cuda // 1000}, such as the wheel nvidia-cudnn-cu{driver.cuda // 1000}."
        )
    for device in range(len(driver.gpus)):
        if reason := driver.why_unsupported(device, found.trial.version):
            yield reason
    if driver.gpus and found.trial.missing_companions:
        cublas = companions.requirement("nvidia-cublas", cuda)
        nvrtc = companions.requirement("nvidia-cuda-nvrtc", cuda)
        yield (
            f"{path} cannot find {', '.join(found.trial.missing_companions)} for CUDA {cuda}, "
            "which some operations need. Install with "
            f'`pip install "{cublas}" "{nvrtc}"`.'
        )


def _wheel_findings() -> Iterator[str]:
    by_folder: dict[str, set[str]] = {}
    for wheel in metadata.distributions():
        try:
            name = wheel.name
        except (OSError, ValueError, KeyError, TypeError):
            continue  # Another package's damaged metadata is no concern of cuDNN's.
        if re.fullmatch(r"nvidia[-_]cudnn([-_]jit)?[-_]cu\d+", name or ""):
            by_folder.setdefault(str(wheel.locate_file("")), set()).add(name.replace("_", "-"))
    for folder, names in by_folder.items():
        if len(names) > 1:
            yield (
                f"The wheels {' and '.join(sorted(names))} are installed together in {folder}, "
                "where they overwrite each other's files. Run `pip uninstall "
                f"{' '.join(sorted(names))}`, then install only the one for your CUDA."
            )
