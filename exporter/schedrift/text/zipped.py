"""The one file in a ZIP archive, inflated as it arrives."""

from collections.abc import Iterable, Iterator

from schedrift.model import Problem

MAGIC = b"PK\x03\x04"


def unzipped(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    import stream_unzip  # Most runs meet no archive, and start faster without this.

    files = 0
    try:
        for name, _, content in stream_unzip.stream_unzip(chunks, chunk_size=size):
            # macOS adds a folder of its own to each archive.
            is_wanted = not (name.endswith(b"/") or name.startswith(b"__MACOSX/"))
            if (files := files + is_wanted) > 1:
                raise Problem("is a ZIP archive of several files: unpack it first")
            yield from (chunk for chunk in content if is_wanted)
    except stream_unzip.TruncatedDataError:
        raise Problem("is cut off: its ZIP archive does not end") from None
    except stream_unzip.UnzipError as error:
        raise Problem(f"is a ZIP archive that cannot be read ({type(error).__name__})") from None
