"""The SavedModel's predict signatures on NumPy: the same inputs, outputs and treatment of bad rows."""

import re
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from nsl_nodenet.graph import Column
from nsl_nodenet.graph.references import References
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.inputs import TensorSpec, feed, filled, model_inputs, signature_inputs
from nsl_nodenet.serving.model import Model

Arrays = Mapping[str, np.ndarray]

# Bytes that are not UTF-8 arrive as halves of surrogate pairs.
_NOT_UTF_8 = re.compile("[\ud800-\udfff]")


class Signatures:
    """Building one runs the model once, so that the first request is as quick as any.

    Attributes:
        inputs, outputs: Each signature's tensors, by name.
        optional: The text model's vector. A client of TF Serving sends it; here the text is enough.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.inputs, self.columns = model, signature_inputs(model), model_inputs(model)
        self.optional = {each.name for each in self.columns[len(model.schema.columns) :]}
        self._classes = np.array(model.classes, object)
        row = model.encoder.inputs(list(map(filled, model.schema.columns)))
        blank = {layout.LINKS_INPUT: np.array([""], object)} | feed(self.columns, row)
        self.outputs = {
            signature: {
                name: TensorSpec(object if values.dtype == object else np.float32, (None, *values.shape[1:]))
                for name, values in self.run(signature, blank).items()
            }
            for signature in self.inputs
        }

    def run(self, signature: str, arrays: Arrays) -> dict[str, np.ndarray]:
        """A row that cannot be read gets an empty label and zeros, and does not affect the others."""
        columns, references, bad = self.documents(signature, arrays)
        if signature in (layout.EMBED, layout.EMBED_SPARSE):
            return {"embedding": np.where(bad[:, None], 0, self.model.embeddings(columns))}
        answers = self.model.new_answers(columns, references)
        probabilities = answers.probabilities
        probabilities[bad] = 0
        if self.model.multi:
            decided = self.model.decisions.decide(probabilities, True, answers.situations)
            return {"labels": np.where(decided, self._classes, ""), "probabilities": probabilities}
        labels = self._classes[probabilities.argmax(axis=1)]
        labels[bad] = ""
        return {"label": labels, "probabilities": probabilities}

    def documents(self, signature: str, arrays: Arrays) -> tuple[list[Column], References | None, np.ndarray]:
        """The columns and references that a signature's inputs stand for, and which rows are bad."""
        bad = np.zeros(len(next(iter(arrays.values()))), bool)
        for values in arrays.values():
            if values.dtype == object and not all(map(str.isascii, values)):
                bad |= [_NOT_UTF_8.search(cell) is not None for cell in values]
        columns = []
        for each in self.columns:
            if isinstance(sent := each.sent_in(arrays), tuple):
                sent, out_of_range = _unpadded(sent[0], sent[1], each.spec.width)
                bad |= out_of_range
            if sent is not None:
                columns.append(each.spec.column(sent))
        references = None
        if signature == layout.LINKED and self.model.links is not None:
            references = self.model.links.cited_in(arrays[layout.LINKS_INPUT])
        return columns, references, bad | self.model.encoder.malformed(columns)


def _unpadded(ids: np.ndarray, values: np.ndarray, width: int) -> tuple[sparse.csr_array, np.ndarray]:
    """A value of 0 is padding, whatever its id. Also tells which rows have an id out of range."""
    given, in_range = values != 0, (ids >= 0) & (ids < width)
    kept = given & in_range
    starts = np.append(0, kept.sum(axis=1).cumsum())
    matrix = sparse.csr_array((values[kept], ids[kept], starts), (len(ids), width))
    return matrix, (given & ~in_range).any(axis=1)
