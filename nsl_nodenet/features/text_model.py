"""A frozen, pretrained sentence encoder, run by ONNX Runtime. Only its weights and settings are read."""

import hashlib
import importlib.util
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.features.transform import spread_sample
from nsl_nodenet.graph import Column, Kind
from nsl_nodenet.progress import log, progress_bar

SUGGESTED = "sentence-transformers/all-MiniLM-L6-v2"
WEIGHTS_FILE, TOKENIZER_FILE = "text_model.onnx", "text_tokenizer.json"

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
# Where the ONNX exports of a maker's models are published, for the models that lack their own.
_EXPORTERS = {"sentence-transformers": "Xenova"}
_MAX_TOKENS = 256
_MAX_CHARACTERS = 20 * _MAX_TOKENS  # the tokeniser would read all of a long text before cutting it
_BATCH = 16
_SHORT_TEXT_WORDS = 40
_FEW_LABELS = 1_000


@dataclass(frozen=True, eq=False)
class TextModel:
    """Gives each text a vector of unit length, and an empty text zeros.

    Attributes:
        revisions: The commit of each repository that a file came from; empty for a folder.
        pooling: "mean" of the tokens' vectors, or "cls" for the first token's.
        digest: Of the files and the pooling. It names the cache.
        files: The weights and the tokeniser. An export holds them, so that it needs no download.
        caches: Whether vectors are kept on disk for the next fit.
    """

    INPUT: ClassVar[str] = "text_vector"
    TERM: ClassVar[str] = "the text as a whole"

    name: str
    revisions: dict[str, str]
    pooling: str
    digest: str
    files: dict[str, bytes] = field(repr=False)
    caches: bool = False

    @classmethod
    def open(cls, name: str | Path) -> Self:
        """From a folder, or from Hugging Face."""
        _require("huggingface_hub", "onnxruntime", "tokenizers")
        source = _Source(str(name))
        vocabulary = source.read("tokenizer.json")
        weights = vocabulary and source.weights()
        if not vocabulary or not weights:
            raise InputError(
                f"Found no {_WEIGHTS[0] if vocabulary else 'tokenizer.json'} in {name}. Give a folder or a "
                "Hugging Face model that has it, and for the latter check the connection. For example: "
                + option("text_model", SUGGESTED)
            )
        try:
            settings = json.loads(source.read("sentence_bert_config.json") or "{}")
            pooled_by = json.loads(source.read("1_Pooling/config.json") or "{}")
            longest = min(settings.get("max_seq_length") or _MAX_TOKENS, _MAX_TOKENS)
            cut = {"direction": "Right", "max_length": longest, "strategy": "LongestFirst", "stride": 0}
            tokenizer = json.loads(vocabulary) | {"truncation": cut, "padding": None}
            files = {WEIGHTS_FILE: weights, TOKENIZER_FILE: json.dumps(tokenizer).encode()}
            pooling = "cls" if pooled_by.get("pooling_mode_cls_token") else "mean"
            digest = hashlib.sha256(b"".join([*files.values(), pooling.encode()])).hexdigest()
            model = cls(str(name), source.revisions, pooling, digest, files, caches=True)
            model.width  # noqa: B018  # runs it once
        except Exception as error:  # neither library has an exception class of its own to catch
            raise InputError(f"{name} cannot be run as a sentence encoder: {error}") from error
        return model

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "revisions", "pooling", "digest")}

    @classmethod
    def from_json(cls, stored: dict[str, Any], read: Callable[[str], bytes]) -> Self:
        return cls(**stored, files={name: read(name) for name in (WEIGHTS_FILE, TOKENIZER_FILE)})

    def __getstate__(self) -> dict[str, Any]:
        """A running session cannot be pickled, and a pickled model is for predicting, so it has no cache."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"caches": False}

    @cached_property
    def width(self) -> int:
        return int(self._encode(["a"]).shape[1])

    def column(self, columns: Sequence[Column]) -> Column:
        """The vector of each row's text columns, joined by spaces."""
        texts = [column.values for column in columns if column.kind is Kind.TEXT]
        if not texts:
            raise InputError(
                f"{option('text_model')} needs a text column, and there is none. Leave it out, or name one "
                f"with {option('types', {'COLUMN': 'text'})}."
            )
        return Column(self.INPUT, Kind.MATRIX, self.vectors(list(map(" ".join, zip(*texts, strict=True)))))

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """float32 [texts, width]. Equal texts are encoded once."""
        rows_of: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            if text := text.strip()[:_MAX_CHARACTERS].encode(errors="replace").decode():
                rows_of.setdefault(text, []).append(row)
        vectors = np.zeros((len(texts), self.width), np.float32)
        for text, vector in (self._cached if self.caches else self._encoded)(list(rows_of)):
            vectors[rows_of[text]] = vector
        return vectors

    def _cached(self, texts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """The cache holds digests of texts and their vectors, never the texts."""
        import pooch

        path = Path(pooch.os_cache("nsl-nodenet")) / "text-vectors" / f"{self.digest[:32]}.sqlite"
        keys, missing = {text: hashlib.sha256(text.encode()).digest() for text in texts}, []
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
                for text, key in keys.items():
                    if found := cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
                        yield text, np.frombuffer(found[0], np.float32)
                    else:
                        missing.append(text)
                fresh = []
                for count, (text, vector) in enumerate(self._encoded(missing), 1):
                    fresh.append((keys[text], vector.tobytes()))
                    # In small steps, so that an interrupted fit keeps its work.
                    if count % (16 * _BATCH) == 0 or count == len(missing):
                        with cache:
                            cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh)
                        fresh.clear()
                    yield text, vector
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the cache of encoded texts, {path}: {error}. Delete it, or make room for it."
            ) from error

    def _encoded(self, texts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Texts of like length share a batch, so that little of it is padding."""
        if len(texts) <= _BATCH:
            yield from zip(texts, self._encode(texts) if texts else [], strict=True)
            return
        texts = sorted(texts, key=len)
        with progress_bar("Encoding texts", len(texts), "text") as bar:
            for start in range(0, len(texts), _BATCH):
                batch = texts[start : start + _BATCH]
                yield from zip(batch, self._encode(batch), strict=True)
                bar.update(len(batch))

    def _encode(self, texts: list[str]) -> np.ndarray:
        tokenizer, session = self._runtime
        encoded = [tokenizer.encode(text).ids for text in texts]
        ids, mask = np.zeros((2, len(texts), max(map(len, encoded))), np.int64)
        for row, each in enumerate(encoded):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = session.run(None, {each.name: offered[each.name] for each in session.get_inputs()})[0]
        pooled = tokens[:, 0] if self.pooling == "cls" else np.einsum("btw,bt->bw", tokens, mask)
        return (pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)).astype(np.float32)

    @cached_property
    def _runtime(self) -> tuple[Any, Any]:
        _require("onnxruntime", "tokenizers")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(self.files[WEIGHTS_FILE], options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_str(self.files[TOKENIZER_FILE].decode())
        # Version 1 of the library encodes only once compiled. Colab has an earlier one.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, session


class _Source:
    """A model's folder or repository. All files of a repository come from one commit."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.revisions: dict[str, str] = {}

    def read(self, file: str, repository: str | None = None) -> bytes | None:
        """None if the file is not there, or is neither in the local cache nor within reach."""
        if (folder := Path(self.name).expanduser()).is_dir():
            return (folder / file).read_bytes() if (folder / file).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        repository = repository or self.name
        try:
            path = Path(hf_hub_download(repository, file, revision=self.revisions.get(repository)))
        except (errors.EntryNotFoundError, errors.HfHubHTTPError, errors.HFValidationError):
            return None
        self.revisions[repository] = path.parents[file.count("/")].name  # the cache has snapshots/COMMIT/FILE
        return path.read_bytes()

    def weights(self) -> bytes | None:
        if own := self.read(_WEIGHTS[0]) or self.read(_WEIGHTS[1]):
            return own
        maker, _, model = self.name.partition("/")
        if maker in _EXPORTERS and (exported := self.read(_WEIGHTS[0], f"{_EXPORTERS[maker]}/{model}")):
            log.info(f"The ONNX weights of {self.name} come from {_EXPORTERS[maker]}/{model}.")
            return exported
        return None


def _require(*modules: str) -> None:
    if missing := [name for name in modules if not importlib.util.find_spec(name)]:
        raise InputError(f'A text model needs {missing[0]}. Install it with: pip install "nsl-nodenet[text]"')


def suggestion(columns: Sequence[Column], labelled_count: int) -> str | None:
    """Advice to try a text model, where it tends to help most: for short texts, or with few labels."""
    texts = [spread_sample(column.values, 1_000) for column in columns if column.kind is Kind.TEXT]
    if not texts:
        return None
    words = sum(len(cell.split()) for cells in texts for cell in cells)
    are_short = words < _SHORT_TEXT_WORDS * len(texts[0])
    if not are_short and labelled_count >= _FEW_LABELS:
        return None
    reason = "The texts are short" if are_short else "Few documents are labelled"
    return f"{reason}, so a pretrained text model may help. Try {option('text_model', SUGGESTED)}"
