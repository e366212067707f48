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
from cudnn_codegen._sources.versions import format_release, parse_exact

_LIBRARY = re.compile(r"(libcudnn\w*\.so\.[0-9]+)[.0-9]*")


def library_folder(release):
    """The folder with `libcudnn.so.N` of an exact release, downloaded into the cache once."""
    wanted = parse_exact(release)
    if wanted is None:
        raise CodegenError(f"{release} is not an exact release. Give one such as 8.9.7.29.")
    entry = cache.shelf(f"libraries-{platform.machine()}") / format_release(wanted)
    return cache.ensure(entry, lambda folder: _fetch(wanted, folder))


def _fetch(release, folder):
    from unearth import Link

    from cudnn_codegen._sources.download import download
    from cudnn_codegen._sources.network import Client
    from cudnn_codegen._sources.releases import search

    with Client() as client, tempfile.TemporaryFile(dir=folder.parent) as file:
        listing = search(client, release)
        package = next(
            (p for p in listing.packages if p.release == release and _runs_here(p)), None
        )
        if package is None:
            missing = f"found no libraries of cuDNN {format_release(release)} for this machine"
            raise CodegenError("\n".join([missing, *listing.failures]))
        unpack = _wheel_members if package.filename.endswith(".whl") else _tar_members
        if (link := Link(package.url)).is_file:
            with link.file_path.open("rb") as local:
                _save(unpack(local), folder)
        else:
            download(client, package, file)
            file.seek(0)
            _save(unpack(file), folder)
    if not (folder / f"libcudnn.so.{release[0]}").is_file():
        raise CodegenError(f"{package.filename} holds no libcudnn.so.{release[0]}")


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
