"""Writing a model as a numbered SavedModel that stands alone."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from nsl_nodenet.export.samples import write_samples
from nsl_nodenet.export.signatures import Signatures
from nsl_nodenet.serving.folder import write_model
from nsl_nodenet.serving.model import Model
from nsl_nodenet.storage import Location, publish
from nsl_nodenet.tf_import import keras, tf


def export(model: Model, base: Location, extra_files: Mapping[str, bytes] = MappingProxyType({})) -> str:
    """Writes the next version under `base`, whole or not at all, and returns its folder.

    Args:
        extra_files: Contents by name, for the top of the folder.
    """

    def write(folder: Path) -> None:
        Signatures(model).save(folder)
        write_samples(model, folder)
        for name, content in extra_files.items():
            (folder / name).write_bytes(content)
        write_model(model, folder, {"tensorflow": tf.__version__, "keras": keras.__version__})

    return publish(base, write)
