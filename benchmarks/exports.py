"""Time and memory to read a generated OpenAlex-style file, beside parsing its JSON and doing nothing else.

Run with `python -m benchmarks.exports`.

Each work has 30 references, a tenth of them to works in the file, and an abstract as an inverted index.
A million works with 100-word abstracts make a file of about 2.7 GB, in the temporary folder.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import orjson

from benchmarks.harness import hardware, measure, print_table

_PARSE = "import {0}\nfor line in open(path, 'rb'): {0}.loads(line)"
_READERS = {
    "json alone": _PARSE.format("json"),
    "orjson alone": _PARSE.format("orjson"),
    "read_graph": "from nsl_nodenet import read_graph\n"
    "graph = read_graph(path, label='primary_topic.field.display_name')\n"
    "assert graph.edge_count and graph.references is not None",
}
_TIMED = "import sys, time\npath = sys.argv[1]\n{}\nprint(time.process_time())"
_BATCH = 10_000


def write_works(path: Path, count: int, abstract_words: int) -> None:
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(["".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(30_000)], object)
    frequency = 1 / np.arange(3, len(vocabulary) + 3)
    # The works of the file are the first of ten times as many that can be cited.
    numbers = 10**9 + rng.choice(3 * 10**9, 10 * count, replace=False)
    with path.open("wb") as stream:
        for start in range(0, count, _BATCH):
            size = min(_BATCH, count - start)
            texts = rng.choice(vocabulary, (size, abstract_words + 8), p=frequency / frequency.sum()).tolist()
            cited = rng.choice(numbers, (size, 30)).tolist()
            for row, words, works in zip(range(start, start + size), texts, cited, strict=True):
                stream.write(orjson.dumps(_work(row, int(numbers[row]), words, works)) + b"\n")


def _work(row: int, number: int, words: list[str], cited: list[int]) -> dict:
    index: dict[str, list[int]] = {}
    for place, word in enumerate(words[8:]):
        index.setdefault(word, []).append(place)
    field = {"id": f"https://openalex.org/fields/{number % 26}", "display_name": f"Field {number % 26}"}
    return {
        "id": f"https://openalex.org/W{number}",
        "doi": f"https://doi.org/10.5555/generated.{row}",
        "title": " ".join(words[:8]),
        "publication_year": 2000 + row % 25,
        "primary_location": {"source": {"display_name": f"Journal {row % 997}"}},
        "cited_by_count": row % 50,
        "primary_topic": {"field": field},
        "referenced_works": [f"https://openalex.org/W{work}" for work in cited],
        "abstract_inverted_index": index,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--works", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--abstract-words", type=int, default=100)
    args = parser.parse_args()
    rows = []
    for count in args.works:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "works.jsonl")
            write_works(path, count, args.abstract_words)
            size = f"{path.stat().st_size / 1e9:.2f}"
            for name, code in _READERS.items():
                run = measure([sys.executable, "-c", _TIMED.format(code), path])
                figures = (run.seconds, float(run.stdout), run.peak_gb)
                rows.append([f"{count:,}", size, name, *(f"{figure:.2f}" for figure in figures)])
    print(hardware())
    print_table(["Works", "File, GB", "Reader", "Seconds", "CPU seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main()
