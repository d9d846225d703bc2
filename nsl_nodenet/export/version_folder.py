"""Writing a classifier as a numbered SavedModel that stands alone."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any

from nsl_nodenet.export.samples import write_samples
from nsl_nodenet.export.signatures import Signatures
from nsl_nodenet.graph import Column
from nsl_nodenet.serving import layout
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.serving.inputs import Input
from nsl_nodenet.serving.storage import Location, publish
from nsl_nodenet.tf_import import keras, tf
from nsl_nodenet.version import __version__


def export(
    classifier: Classifier,
    base: Location,
    sample: Sequence[Column],
    extra_files: Mapping[str, bytes] = MappingProxyType({}),
) -> str:
    """Writes the next version under `base`, whole or not at all, and returns its folder.

    Args:
        sample: Raw rows. The first ships with the model, in its warm-up and sample requests.
        extra_files: Contents by name, for the top of the folder.
    """

    def write(folder: Path) -> None:
        signatures = Signatures(classifier)
        encoder_file = folder / layout.ENCODER_FILE
        encoder_file.parent.mkdir()
        encoder_file.write_text(json.dumps(classifier.encoder.to_json()), encoding="utf-8")
        try:
            signatures.save(folder)
            write_samples(folder, signatures, sample)
        except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
            raise OSError(error.message) from error  # as TensorFlow reports a full or protected disk
        for name, content in extra_files.items():
            (folder / name).write_bytes(content)
        card = json.dumps(_card(classifier, signatures.inputs, folder), indent=2, ensure_ascii=False)
        (folder / layout.CARD_FILE).write_text(card + "\n", encoding="utf-8")

    return publish(base, write)


def _card(classifier: Classifier, inputs: Sequence[Input], folder: Path) -> dict[str, Any]:
    """The classifier's own card, and what loading needs."""
    essential = [folder / layout.GRAPH_FILE, folder / layout.ENCODER_FILE, *folder.glob("variables/*")]
    return classifier.card | {
        "format_version": layout.FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {
            "nsl_nodenet": __version__,
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
            "python": platform.python_version(),
        },
        "classes": list(classifier.classes),
        "multi_label": bool(classifier.multi),
        "temperature": float(classifier.temperature),
        "inputs": [
            {"column": spec.name} | {key: name for key, name in asdict(names).items() if name}
            for spec, names in zip(classifier.schema.columns, inputs, strict=True)
        ],
        "schema": classifier.schema.to_json(),
        "sha256": {
            path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(essential)
        },
    }
