"""What tells whether a checkpoint, or another worker, belongs to this fit."""

import hashlib
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.training.checkpoints import RELEASE
from nsl_nodenet.training.networks import Start
from nsl_nodenet.training.problem import Problem
from nsl_nodenet.training.settings import Settings
from nsl_nodenet.version import __version__

# Streamed features are too many to read once more, so these stand for them.
_STREAMED_SAMPLE = 20_000


def fingerprint(
    problem: Problem, settings: Settings, start: Start, seed: int, replicas: int
) -> dict[str, str]:
    """Short values by name. A refusal quotes the first that differs, so causes come before effects."""
    corpus = problem.corpus
    columns = corpus.graph.columns or corpus.sample(problem.visible, _STREAMED_SAMPLE)
    given = asdict(settings) | {
        "seed": seed,
        "stream": corpus.streams,
        "continue_from": start.exported and _digest(repr(start.exported.card["sha256"])),
    }
    return {
        RELEASE: __version__,
        **{f"--{name.replace('_', '-')}": _shown(value) for name, value in given.items()},
        "the number of devices": str(replicas),
        "its data or split": _digest(
            repr((corpus.schema, problem.classes)),
            *(column.values for column in columns),
            *(problem.visible, problem.adjacency, problem.truth, problem.train, problem.validation),
        ),
    }


def _shown(value: Any) -> str:
    return "unset" if value is None else str(value)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        for piece in (part.indptr, part.indices, part.data) if sparse.issparse(part) else (part,):
            if isinstance(piece, str) or piece.dtype == object:
                for text in [piece] if isinstance(piece, str) else piece:
                    digest.update(text.encode(errors="surrogatepass") + b"\0")
            else:
                digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()[:16]
