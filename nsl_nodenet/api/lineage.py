"""The part each node played in an export's training, so that a continued fit is not tested on what it knows.

The file holds a digest of each id, not the id. A file of another layout would get another name.
"""

import hashlib
import io

import numpy as np

from nsl_nodenet.errors import InputError
from nsl_nodenet.graph import Graph, Role, Split, SplitOptions
from nsl_nodenet.serving import storage

ROLES_FILE = "node_roles.npy"
_LAYOUT = np.dtype([("digest", "<u8"), ("role", "i1")])


def roles_file(graph: Graph, split: Split) -> dict[str, bytes]:
    """The file to add to an export."""
    table = np.empty(graph.node_count, _LAYOUT)
    table["digest"], table["role"] = _digests(graph.ids), split.roles
    file = io.BytesIO()
    np.save(file, table[np.argsort(table["digest"])])
    return {ROLES_FILE: file.getvalue()}


def keep_earlier_roles(split: Split, graph: Graph, options: SplitOptions, version: str) -> Split:
    """A random split, dealt anew only for the nodes that had no label when `version` was trained."""
    if split.method != "random" or graph.roles_are_default or ROLES_FILE not in storage.list_names(version):
        return split
    path = storage.join(version, ROLES_FILE)
    try:
        table = np.load(io.BytesIO(storage.read_bytes(path)))
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} is damaged. Copy the model again.") from error
    digests = _digests(graph.ids)
    earlier = table[np.minimum(np.searchsorted(table["digest"], digests), len(table) - 1)]
    met = (earlier["digest"] == digests) & (split.roles != Role.UNLABELLED)
    lasting = [Role.TRAIN, Role.VALIDATION, *([Role.TEST, Role.NEW] if options.test_size else [])]
    roles = np.where(met & np.isin(earlier["role"], lasting), earlier["role"], split.roles)
    # A node that was in the graph without a label is no longer new to the model.
    roles[met & (earlier["role"] == Role.UNLABELLED) & (roles == Role.NEW)] = Role.TEST
    return Split(roles, split.method)


def _digests(ids: np.ndarray) -> np.ndarray:
    digests = (hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<u8")
