"""An exported model, used from Python through the signatures that a server would run."""

import glob
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError
from nsl_nodenet.features.encoder import Encoder, row_runs
from nsl_nodenet.graph import Column
from nsl_nodenet.serving import layout, storage
from nsl_nodenet.serving.card import StoredModel, open_model
from nsl_nodenet.serving.inputs import feed
from nsl_nodenet.serving.page import Page
from nsl_nodenet.serving.predictor import Predictor
from nsl_nodenet.tf_import import tf


def load(path: storage.Location) -> "Model":
    """Opens a version folder, or the highest version in the folder above."""
    return Model(open_model(path))


class Model(Predictor):
    """A loaded export. `path` is its version folder."""

    def __init__(self, stored: StoredModel) -> None:
        self.path, self.card, self.schema = stored.path, stored.card, stored.schema
        self.classes, self.multi, self._inputs = stored.classes, stored.multi, stored.inputs
        try:
            self._saved = _load_saved_model(self.path)
        except (tf.errors.OpError, OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"TensorFlow {tf.__version__} cannot load {self.path}: {str(error).splitlines()[0]} "
                f"Install the version that {layout.CARD_FILE} names."
            ) from error
        state = json.loads(storage.read_bytes(storage.join(self.path, layout.ENCODER_FILE)))
        self.encoder = Encoder.from_json(state, self.schema.columns)

    def probabilities(self, columns: Sequence[Column]) -> np.ndarray:
        return self._run(layout.SPARSE if self._compact else layout.DEFAULT, "probabilities", columns)

    def embeddings(self, columns: Sequence[Column]) -> np.ndarray:
        return self._run(layout.EMBED_SPARSE if self._compact else layout.EMBED, "embedding", columns)

    def restore(self) -> tuple[Encoder, list[tuple[np.ndarray, np.ndarray]]]:
        """The fitted encoder and the folded (kernel, bias) layers, for training to continue from."""
        if not self._saved.layers:
            raise InputError(
                f"{self.path} holds a custom Keras network, whose layers cannot be rebuilt from an export. "
                "Pass that Keras model to a new fit instead."
            )
        return self.encoder, [(kernel.numpy(), bias.numpy()) for kernel, bias in self._saved.layers]

    def report(self) -> Page:
        """The report that training wrote."""
        try:
            return Page(storage.read_bytes(storage.join(self.path, layout.REPORT_FILE)).decode())
        except OSError as error:
            raise InputError(
                f"{self.path} has no {layout.REPORT_FILE}. Its scores are in `.card`."
            ) from error

    @cached_property
    def _compact(self) -> bool:
        return any(names.ids for names in self._inputs)

    @property
    def _differentiable(self) -> Any:
        return self._saved

    def _run(self, signature: str, output: str, columns: Sequence[Column]) -> np.ndarray:
        self.encoder.check(columns)
        function = self._saved.signatures[signature]
        feeds = (feed(self._inputs, batch, compact=self._compact) for batch in self._batches(columns))
        return np.concatenate(
            [function(**tf.nest.map_structure(tf.constant, arrays))[output] for arrays in feeds]
        )

    def _batches(self, columns: Sequence[Column]) -> Iterator[list[Column]]:
        """Sized for the worst case, in which one long row sets the padding of all the others."""
        widest = sum(
            int(np.diff(column.values.indptr).max(initial=0)) if names.ids else column.spec.width
            for names, column in zip(self._inputs, columns, strict=True)
            if sparse.issparse(column.values)
        )
        for rows in row_runs(columns, widest):
            yield [column.take(rows) for column in columns]


def _load_saved_model(path: str) -> Any:
    """TensorFlow looks for the variables with a glob, which a folder such as "papers [2024]" defeats."""
    if storage.is_remote(path) or glob.escape(path) == path:
        return tf.saved_model.load(path)
    with tempfile.TemporaryDirectory() as plain:
        return tf.saved_model.load(shutil.copytree(path, f"{plain}/model"))
