"""Limits on archives and downloads, far above what any real release needs."""

from dataclasses import dataclass

from .._errors import CodegenError


@dataclass(frozen=True, slots=True)
class Limit:
    subject: str
    most: int
    unit: str = ""

    def check(self, amount: int, name: str) -> None:
        if amount > self.most * {"": 1, "MiB": 2**20, "GiB": 2**30}[self.unit]:
            most = f"{self.most:,} {self.unit}".rstrip()
            raise CodegenError(
                f"{name} is past the limit of {most} for {self.subject}. If it is the right file, "
                "unpack it yourself and give its include folder."
            )


HEADER_SIZE = Limit("one header", 16, "MiB")
HEADERS_SIZE = Limit("all headers of an archive", 64, "MiB")
HEADER_COUNT = Limit("the number of headers in an archive", 1_000)
MEMBER_COUNT = Limit("the number of members in an archive", 100_000)
TAR_READ_SIZE = Limit("the member list and headers of a tar archive", 256, "MiB")
UNPACKED_SIZE = Limit("the unpacked size of a tar archive", 32, "GiB")
DOWNLOAD_SIZE = Limit("a download", 8, "GiB")
PAGE_SIZE = Limit("a page of a package index", 64, "MiB")
