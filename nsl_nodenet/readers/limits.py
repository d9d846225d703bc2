"""Sizes past which input is refused. docs/own-data.md lists them."""

from nsl_nodenet.errors import InputError

MAX_NODES = 200_000_000
MAX_COLUMNS = 200_000
MAX_MATRIX_WIDTH = 20_000_000
MAX_ROW_BYTES = 16 * 2**20
MAX_ARCHIVE_MEMBERS = 20_000
# Sparse 0/1 tables, the most compressible real data, shrink some hundred times; gzip tops out near 1,030.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 512 * 2**20


def check_limit(where: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{where} has {count:,} {what}; the limit is {limit:,}. Give a smaller part of it.")


def check_expansion(where: str, packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{where} expands past {FREE_EXPANSION_BYTES >> 20} MiB and over {MAX_EXPANSION} times its size, "
            "which is the limit. If you trust it, unpack it yourself and give what it holds."
        )
