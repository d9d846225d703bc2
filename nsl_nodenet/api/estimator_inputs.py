"""scikit-learn's `fit(X, y)` beside this package's `fit(source, edges)`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from nsl_nodenet.readers.frames import one_row
from nsl_nodenet.readers.tables.labels import array_labels
from nsl_nodenet.serving.evaluation import by_name

_PATHS = str | os.PathLike
_ROWS = list | tuple | set | np.ndarray | Mapping


def is_target(second: Any) -> bool:
    """Whether the second argument of `fit` holds labels. Otherwise it holds edges."""
    if second is None or isinstance(second, _PATHS | Mapping) or hasattr(second, "edges"):
        return False
    if isinstance(second, list | tuple):
        if all(isinstance(each, _PATHS) for each in second):
            return len(set(second)) < len(second)  # labels repeat, and the names of files do not
        if not any(isinstance(each, _ROWS) for each in second):
            return True
        if any(isinstance(each, Mapping) for each in second):
            return False
        if not all(isinstance(each, _ROWS) and len(each) == len(second[0]) > 1 for each in second):
            # Lists of labels are ragged. So are edges of which only some have a weight, but never so short.
            return any(not isinstance(each, _ROWS) or len(each) < 2 for each in second)
    values = second if sparse.issparse(second) else np.asarray(second)
    if values.ndim == 1:
        return not all(isinstance(each, tuple) and len(each) > 1 for each in values[:100])
    return values.ndim == 2 and (values.shape[1] == 1 or is_indicator(values))


def is_indicator(target: Any) -> bool:
    """Whether it is a 0/1 matrix with a column for each class. A square one is an adjacency matrix."""
    if isinstance(target, list | tuple) and not all(np.shape(each) == np.shape(target[0]) for each in target):
        return False
    values = target if sparse.issparse(target) else np.asarray(target)
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not 1 < values.shape[1] < values.shape[0]:
        return False
    return bool(np.isin(sparse.csr_array(values).data, (0, 1)).all())


def checked_target(target: Any) -> Any:
    """The labels, once scikit-learn's own checks have refused a regression target."""
    if isinstance(target, list | tuple) or is_indicator(target):
        return target
    if not isinstance(target, pd.Series):
        target = column_or_1d(target, warn=True)
    if target.dtype.kind == "f":
        check_classification_targets(target[~pd.isna(target)])
    return target


def checked_documents(estimator: Any, documents: Any, *, fitting: bool) -> Any:
    """A matrix as scikit-learn checks it, texts as a table, and any other source as it is."""
    if not fitting and one_row(documents, estimator.model_.schema) is not documents:
        return documents  # a row of a table is one document, although it may look like a list of texts
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and isinstance(documents, np.ndarray) and documents.shape[1:] == names.shape:
        return pd.DataFrame(documents, columns=names)
    if isinstance(documents, pd.DataFrame) and not _is_bare_matrix(documents):
        if fitting:  # later tables are matched by their columns' names, in any order
            validate_data(estimator, documents, skip_check_array=True)
        return documents
    if _holds_texts(documents):
        return pd.DataFrame({"text": list(documents)}) if fitting else list(documents)
    is_rows = isinstance(documents, list | tuple) and len(documents) and np.ndim(documents[0])
    if not (is_rows or sparse.issparse(documents) or hasattr(documents, "__array__")):
        return documents
    return validate_data(
        estimator,
        documents,
        reset=fitting,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        ensure_min_samples=2 if fitting else 1,
    )


def accuracy(predicted: np.ndarray, target: Any, sample_weight: Any) -> float:
    """Over the labelled rows. With several labels per row, all must be right."""
    if predicted.ndim == 2:
        return float(accuracy_score(target, predicted, sample_weight=sample_weight))
    truth, given = (array_labels(each, len(predicted), "y") for each in (target, predicted))
    names = sorted({*truth.classes, *given.classes})
    right = np.equal(*(by_name(each.membership.toarray(), each.classes, names) for each in (truth, given)))
    weights = truth.known * (1.0 if sample_weight is None else np.asarray(sample_weight))
    return float(np.average(right.all(axis=1), weights=weights))


def _is_bare_matrix(table: pd.DataFrame) -> bool:
    return isinstance(table.columns, pd.RangeIndex) and all(dtype.kind in "biuf" for dtype in table.dtypes)


def _holds_texts(documents: Any) -> bool:
    """Some texts may be missing, and one may happen to be the name of a file."""
    if not isinstance(documents, list | tuple | np.ndarray | pd.Series):
        return False
    # A list of files is a source of its own. Path.exists would raise for a text that is no valid path.
    return any(isinstance(each, str) and not os.path.exists(each) for each in documents)  # noqa: PTH110
