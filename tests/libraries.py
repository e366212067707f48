"""The real shared libraries of a cuDNN release, for tests. They load without a GPU.

python -m tests.libraries 8.9.7.29      # prints the folder that holds libcudnn.so.8
"""

import platform
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import PurePosixPath

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources import cache
from cudnn_codegen._sources.versions import format_release, is_exact, matches, parse_exact

_LIBRARY = re.compile(r"(libcudnn\w*\.so\.[0-9]+)[.0-9]*")


def library_folder(release):
    """The folder with `libcudnn.so.N` of an exact release, downloaded into the cache once."""
    wanted = parse_exact(release)
    if wanted is None:
        raise CodegenError(f"{release} is not an exact release. Give one such as 8.9.7.29.")
    entry = cache.shelf(f"libraries-{platform.machine()}") / format_release(wanted)
    return cache.ensure(entry, lambda folder: _fetch(wanted, folder))


def _fetch(release, folder):
    from cudnn_codegen._sources.network import Client

    with Client() as client:
        unpack(client, newest(client, release), folder)


def offered(client, wanted, cuda=None):
    """The packages that match a release and run here, and the failures to list any."""
    from cudnn_codegen._sources.releases import search

    listing = search(client, wanted)
    packages = [
        package
        for package in listing.packages
        if matches(package.release, wanted)
        and (is_exact(wanted) or not package.yanked)
        and _runs_here(package)
        and (cuda is None or f"_cu{cuda}-" in package.filename)
    ]
    return packages, listing.failures


def newest(client, wanted, cuda=None):
    packages, failures = offered(client, wanted, cuda)
    if not packages:
        missing = f"found no libraries of cuDNN {format_release(wanted)} for this machine"
        raise CodegenError("\n".join([missing, *failures]))
    return max(packages, key=lambda package: package.release)


def unpack(client, package, folder):
    """Put a package's libraries in `folder`, and keep nothing else of it."""
    from unearth import Link

    from cudnn_codegen._sources.download import download

    members = _wheel_members if package.filename.endswith(".whl") else _tar_members
    if (link := Link(package.url)).is_file:
        with link.file_path.open("rb") as local:
            _save(members(local), folder)
    else:
        with tempfile.TemporaryFile(dir=folder.parent) as file:
            download(client, package, file)
            file.seek(0)
            _save(members(file), folder)
    if not (folder / f"libcudnn.so.{package.release[0]}").is_file():
        raise CodegenError(f"{package.filename} holds no libcudnn.so.{package.release[0]}")


def _runs_here(package):
    tags = package.filename if package.filename.endswith(".whl") else "linux_x86_64"
    return sys.platform == "linux" and "linux" in tags and platform.machine() in tags


def _wheel_members(file):
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                yield member.filename, content


def _tar_members(file):
    with tarfile.open(fileobj=file, mode="r:bz2") as archive:
        for member in archive:
            if member.isfile():
                yield member.name, archive.extractfile(member)


def _save(members, folder):
    """Each library goes under the name that the others load it by, so no link is needed."""
    for path, content in members:
        if library := _LIBRARY.fullmatch(PurePosixPath(path).name):
            with (folder / library[1]).open("wb") as out:
                shutil.copyfileobj(content, out, 2**20)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tests.libraries RELEASE")
    try:
        print(library_folder(sys.argv[1]))
    except CodegenError as error:
        sys.exit(f"error: {error}")
