"""Data sets known by name: found in NSL_NODENET_DATA, or else downloaded once, verified and cached."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nsl_nodenet.errors import InputError
from nsl_nodenet.progress import log
from nsl_nodenet.readers.files import input_files
from nsl_nodenet.storage import write_bytes

LINQS_URL = "https://linqs-data.soe.ucsc.edu/public"
PLANETOID_URL = (
    "https://raw.githubusercontent.com/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data/"
)


@dataclass(frozen=True)
class DataSet:
    """Where a data set's files belong and come from.

    Attributes:
        urls: Addresses to try in turn: an archive that holds the files, or a folder, which ends in "/".
        checksums: Each file's Git blob id, which is what its repository publishes, or SHA-256.
        stand_in: A single file that serves in their place.
    """

    folder: str
    urls: tuple[str, ...]
    checksums: dict[str, str]
    stand_in: str | None = None


def _linqs(name: str, second_name: str, content: str, cites: str) -> DataSet:
    """LINQS has served its archives from both of these folders."""
    urls = (f"{LINQS_URL}/lbc/{name}.tgz", f"{LINQS_URL}/datasets/{second_name}/{second_name}.tar.gz")
    return DataSet(f"linqs/{name}", urls, {f"{name}.content": content, f"{name}.cites": cites})


def _planetoid(name: str, blob_ids: dict[str, str], stand_in: str | None = None) -> DataSet:
    checksums = {f"ind.{name}.{part}": blob_id for part, blob_id in blob_ids.items()}
    return DataSet("planetoid", (PLANETOID_URL,), checksums, stand_in=stand_in)


DATA_SETS = {
    "cora": _linqs(
        "cora",
        "cora",
        "b8ebed0fd45e53995abafd1b70cf6a9fcc8f86abc5826d69b97fe6ca46e9c8ee",
        "ec1a372391b7f0f60a6aff0084e8abd8f19f0faa7e1f2441a41c492042d5945e",
    ),
    "citeseer": _linqs(
        "citeseer",
        "citeseer-doc-classification",
        "de4a3ca98626d77193f27af5c976b981a56080e6273c4e1c05764a95d2143ff8",
        "cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
    ),
    "pubmed": _planetoid(
        "pubmed",
        {
            "allx": "3b86bccf08111c37c632a9dd8ab63db25ea76361",
            "ally": "4c8bcdc80882dd225fe4dd4fafd723baa616ac97",
            "graph": "76eb87e628a6b9d43fc31ea42c8c6c8f3e52b404",
            "test.index": "41f6befcb7750cc4858cb852f2b349a9598cb2f4",
            "tx": "eee4f3c988fde0da87a9ec7b01ca5e7863c1b1f1",
            "ty": "225a0bb9bb6430e3925d04688daf6a0da964c07a",
            "y": "e86670576c85340eeb2271b3c918bfa89322b2cf",
        },
        stand_in="npz/pubmed.npz",
    ),
    "planetoid-cora": _planetoid(
        "cora",
        {
            "allx": "44d53b1fece343538e45592caac521d73c6f98d6",
            "ally": "04fbd0b083d09341fcf16b395c642329637f0542",
            "graph": "4d3bf85dfc8b1c105a2c995597a1b3eed6947925",
            "test.index": "ded8092db4cd767a367eebe09003b954a5316f24",
            "tx": "6e856d777401ee15dc8619db76c97d0a40ba2d60",
            "ty": "da1734ab670b5c8ecee78a9c30b35566df916f4b",
            "y": "58e30ef120d3553cfaac33ff28c6b5436dbef661",
        },
    ),
    "planetoid-citeseer": _planetoid(
        "citeseer",
        {
            "allx": "592091071ac35b78599c722d0e60b1c655711728",
            "ally": "7503f81a0b6ac1cc21cb5a97073542a6b1dfe99c",
            "graph": "a01dca663d0103c130f525017a4a9c313037e286",
            "test.index": "62d9e3d5ed53c66b069125af98529d76c70d9b3e",
            "tx": "b2aff18aa1fc6f4f5e8c64db7643b59b24e42584",
            "ty": "3795f79df0cd1123f4478b77c148a5fbacc4cefb",
            "y": "e857ac49b611da98e101a068cf4855350274f68a",
        },
    ),
}


def data_set_files(name: str) -> list[str]:
    """The paths of a named data set. Nothing is downloaded while NSL_NODENET_DATA is set."""
    data_set = DATA_SETS[name]
    if given := os.environ.get("NSL_NODENET_DATA"):
        root = Path(given).expanduser()
    else:
        import pooch

        root = Path(pooch.os_cache("nsl-nodenet"))
    if data_set.stand_in and (root / data_set.stand_in).is_file():
        return [str(root / data_set.stand_in)]
    paths = [root / data_set.folder / file for file in data_set.checksums]
    missing = {path.name: path for path in paths if not path.is_file()}
    remedy = f"Put {', '.join(missing)} from {data_set.urls[0]} in {root / data_set.folder}"
    if missing and given:
        raise InputError(f"{name} is not in NSL_NODENET_DATA. {remedy}, or unset it to download them.")
    reasons = []
    for url in data_set.urls:
        if missing:
            log.info(f"Downloading {name} from {url} to {root / data_set.folder}")
            try:
                _download(url, data_set.checksums, missing)
            except (OSError, InputError) as error:  # those of `requests` are OSErrors
                reasons.append(str(error) if isinstance(error, InputError) else f"{type(error).__name__}.")
    if missing:
        raise InputError(f"Cannot download {name}: {' '.join(dict.fromkeys(reasons))} {remedy}.")
    return list(map(str, paths))


def _download(url: str, checksums: dict[str, str], missing: dict[str, Path]) -> None:
    """Takes each file that it has kept out of `missing`."""
    import pooch

    with tempfile.TemporaryDirectory() as scratch:
        for remote in [url + name for name in missing] if url.endswith("/") else [url]:
            fetched = str(Path(scratch, remote.rpartition("/")[2]))
            pooch.HTTPDownloader(timeout=30)(remote, fetched, None)
            with input_files([fetched]) as files:
                for file in files:
                    if (name := Path(file.name).name) in missing:
                        _keep(file.path.read_bytes(), checksums[name], missing[name])
                        del missing[name]
    if missing:
        raise InputError(f"the archive lacks {', '.join(missing)}.")


def _keep(content: bytes, checksum: str, path: Path) -> None:
    blob_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    if checksum not in (blob_id, hashlib.sha256(content).hexdigest()):
        raise InputError(f"{path.name} does not match its checksum.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, content)
