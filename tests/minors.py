"""Loads real releases of cuDNN 9 and creates every kind of descriptor. Needs gcc, and no GPU.

python -m tests.minors                   # the newest release of every minor
python -m tests.minors --cuda 13 9.20    # only these, in their builds for CUDA 13

Each release is downloaded, tried in processes of its own, and deleted before the next.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources.network import Client
from cudnn_codegen._sources.versions import parse_release
from tests import libraries
from tests.bindings.drivers import fake_driver

ROOT = Path(__file__).parents[1]


def newest_of_each_minor(client, cuda):
    packages, failures = libraries.offered(client, (9,), cuda)
    if failures or not packages:
        raise CodegenError("\n".join(["cannot list the releases of cuDNN 9", *failures]))
    minors = sorted({package.release[:2] for package in packages})
    return [
        max((p for p in packages if p.release[:2] == minor), key=lambda p: p.release)
        for minor in minors
    ]


def driver_functions(folder):
    """Those that the libraries link to, and which a stand-in for the driver must export."""
    command = ["nm", "--dynamic", "--undefined-only", *folder.glob("libcudnn*")]
    return set(re.findall(r" U (cu[A-Z]\w+)", subprocess.check_output(command, text=True)))


def try_release(client, package):
    """Whether it works, as this machine is and with a stand-in for the driver. Prints both."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "lib")
        folder.mkdir()
        libraries.unpack(client, package, folder)
        driver = fake_driver(Path(scratch, "driver"), status=100, failing=driver_functions(folder))
        command = [sys.executable, "-m", "tests.minors_probe", *map(str, package.release[:3])]
        env = os.environ | {"CUDNN_GEN_LIBRARY": str(folder)}
        with_driver = env | {"LD_LIBRARY_PATH": str(driver.parent)}
        runs = {
            "as installed": (command, env),
            "with a driver": ([*command, "--driver"], with_driver),
        }
        works = True
        for title, (arguments, variables) in runs.items():
            child = subprocess.run(
                arguments, env=variables, cwd=ROOT, capture_output=True, text=True, timeout=300
            )
            failure = f"FAILED with status {child.returncode}\n{child.stderr}"
            outcome = failure if child.returncode else child.stdout.strip()
            print(f"{package.filename.partition('-py3')[0]}, {title}: {outcome}", flush=True)
            works &= child.returncode == 0
        return works


def release_of_9(text):
    release = parse_release(text)
    if not release or release[0] != 9:
        raise argparse.ArgumentTypeError(f"{text} is no release of cuDNN 9, such as 9.20")
    return release


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.minors", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("releases", nargs="*", type=release_of_9, metavar="RELEASE")
    parser.add_argument("--cuda", type=int, help="take only the builds for this major of CUDA")
    options = parser.parse_args()
    with Client() as client:
        named = [libraries.newest(client, each, options.cuda) for each in options.releases]
        packages = named or newest_of_each_minor(client, options.cuda)
        failed = [package.filename for package in packages if not try_release(client, package)]
    print(f"{len(packages) - len(failed)} of {len(packages)} releases work.", *failed, sep="\n")
    return bool(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CodegenError as error:
        sys.exit(f"error: {error}")
