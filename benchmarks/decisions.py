"""Cut-offs, promises, precision, retraining and drift: `python -m benchmarks.decisions [PART ...]`.

Needs NSL_NODENET_DATA. Per seed, `tags` takes one fit, `years` two for each year, and `use` three for each
graph.
"""

import argparse
import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.harness import hardware, print_table
from nsl_nodenet import Model, NodeNet, train
from nsl_nodenet.graph import Role
from nsl_nodenet.metrics import Scores, score

TEXTS = ("title", "abstract", "text")
BATCH_SIZES = (1, 10, 100, 1000)
# (row, column, value); a table shows each cell's mean over the seeds.
Cells = Iterator[tuple[str, str, float]]


def read(name: str, label: str = "label", *extra: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    folder = Path(os.environ["NSL_NODENET_DATA"], "text", name)
    nodes = pd.read_parquet(folder / "nodes.parquet")
    kept = nodes[["id", *(column for column in TEXTS if column in nodes), *extra]]
    return kept.assign(label=nodes[label]), pd.read_parquet(folder / "edges.parquet")


def within(edges: pd.DataFrame, nodes: pd.DataFrame) -> pd.DataFrame:
    return edges[edges.source.isin(nodes.id) & edges.target.isin(nodes.id)]


def text_of(nodes: pd.DataFrame) -> pd.Series:
    return nodes[[column for column in TEXTS if column in nodes]].fillna("").agg(" ".join, axis=1)


def tags(seed: int, _: argparse.Namespace) -> Cells:
    """foldoc's tags on new documents, against balanced one-vs-rest logistic regression."""
    nodes, edges = read("foldoc", "all_labels")
    model = NodeNet(seed=seed).fit(nodes, edges=edges, label="label")
    labels, split = model.graph_.labels, model.split_
    truth, texts = labels.membership.toarray(), text_of(nodes)
    features = TfidfVectorizer(sublinear_tf=True).fit(texts[split.roles != Role.NEW]).transform(texts)

    def probabilities(strength: float, taught: np.ndarray, asked: np.ndarray) -> np.ndarray:
        linear = LogisticRegression(C=strength, class_weight="balanced", solver="liblinear")
        return OneVsRestClassifier(linear).fit(features[taught], truth[taught]).predict_proba(features[asked])

    def scored(given: np.ndarray, rows: np.ndarray, cutoff: float) -> Scores:
        return score(given, truth[rows], labels.classes, True, given >= cutoff)

    validation, new = split.rows(Role.VALIDATION), split.rows(Role.NEW)
    new, tried = new[labels.known[new]], {}
    for strength in (1, 10, 100):
        given = probabilities(strength, split.rows(Role.TRAIN), validation)
        for cutoff in np.arange(0.05, 0.96, 0.05):
            scores = scored(given, validation, cutoff)
            tried[strength, cutoff] = scores.micro_f1 + scores.macro_f1
    strength, cutoff = max(tried, key=tried.__getitem__)
    peer = scored(probabilities(strength, split.rows(Role.TRAIN, Role.VALIDATION), new), new, cutoff)
    for name, scores in (("ours", model.scores_["new"]), ("logistic regression", peer)):
        yield name, "micro-F1", scores.micro_f1
        yield name, "macro-F1", scores.macro_f1


def years(seed: int, args: argparse.Namespace) -> Cells:
    """acl_aan up to a year: the promise against the next year, classes that did not yet exist aside."""
    nodes, edges = read("acl_aan", "label", "year")
    for year in args.years:
        past = nodes[nodes.year <= year]
        following = nodes[(nodes.year == year + 1) & nodes.label.isin(past.label.dropna())]
        shipped, whole = (
            NodeNet(seed=seed, **options).fit(past, edges=within(edges, past), label="label")
            for options in ({}, {"test_size": 0})
        )
        promised, delivered = shipped.scores_["new"].accuracy, shipped.evaluate(following).accuracy
        figures = {
            "promised": promised,
            "next year": delivered,
            "gap, either way": abs(promised - delivered),
            "next year, with no test nodes": whole.evaluate(following).accuracy,
        }
        yield from ((row, name, value) for row in (str(year), "mean") for name, value in figures.items())


def use(seed: int, args: argparse.Namespace) -> Cells:
    """A model of four fifths of a graph meets the rest: precision, drift, and then two retrains."""
    for name in args.graphs:
        nodes, edges = read(name)
        rng = np.random.default_rng(seed)
        later = rng.random(len(nodes)) < 0.2
        past, new = nodes[~later], nodes[later & nodes.label.notna()]
        shuffled = nodes.assign(label=rng.permutation(nodes.label.to_numpy()))
        with tempfile.TemporaryDirectory() as out:
            model = train(past, within(edges, past), out=out, label="label", seed=seed).model.model_
            links = edges[edges.source.isin(new.id) & edges.target.isin(past.id)]
            cells = [*precision(model, new, links), *drift(model, new, name, rng)]
            for title, table in (("shuffled retrain stopped", shuffled), ("honest retrain stopped", nodes)):
                retrained = train(table, edges, out=out, label="label", seed=seed, if_better=True)
                cells.append((title, retrained.withheld))
        yield from ((title, name, value) for title, value in cells)


def precision(model: Model, new: pd.DataFrame, links: pd.DataFrame) -> Iterator[tuple[str, float]]:
    truth = new.label.to_numpy(object)
    for situation, reading in (("content", {}), ("links", {"edges": links})):
        ranked = model.predictions(new, top_k=1, **reading)
        right = (ranked.label.to_numpy(object) == truth)[np.argsort(-ranked.confidence.to_numpy())]
        for target in (0.9, 0.95):
            labels = model.predict(new, precision=target, **reading)
            given = pd.notna(labels)
            best = np.flatnonzero(right.cumsum() >= target * np.arange(1, len(new) + 1)).max(initial=0) + 1
            delivered = (labels == truth)[given].mean() if given.any() else np.nan
            yield f"{target:.0%} asked, {situation}: delivered", delivered
            yield f"{target:.0%} asked, {situation}: of the best coverage", given.sum() / best


def drift(
    model: Model, new: pd.DataFrame, name: str, rng: np.random.Generator
) -> Iterator[tuple[str, float]]:
    def noted(batch: pd.DataFrame) -> bool:
        logging.getLogger("nsl_nodenet").addHandler(notes := BufferingHandler(1000))
        model.predict(batch)
        logging.getLogger("nsl_nodenet").removeHandler(notes)
        return any("unlike the training data" in record.getMessage() for record in notes.buffer)

    main = max((column for column in TEXTS if column in new), key=lambda column: new[column].str.len().mean())
    batch = new.sample(100, random_state=rng)
    yield "drift note, main column blanked", noted(batch.assign(**{main: ""}))
    for other in sorted({"cora_text", "foldoc", "manpages_de", "stacks_project", "wordnet"} - {name}):
        texts = text_of(read(other)[0].sample(100, random_state=rng)).to_numpy()
        empty = {column: "" for column in TEXTS if column in new}
        yield "drift note, another data set", noted(batch.assign(**empty | {main: texts}))
    for size in BATCH_SIZES:
        for _ in range(min(20, 2000 // size)):
            yield f"drift note, {size:,} usual", noted(new.sample(min(size, len(new)), random_state=rng))


PARTS = {"tags": tags, "years": years, "use": use}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--years", type=int, nargs="+", default=[2008, 2009, 2010])
    parser.add_argument("--graphs", nargs="+", default=["cora_text", "foldoc", "stacks_project"])
    args = parser.parse_args()
    log = logging.getLogger("nsl_nodenet")
    log.setLevel(logging.WARNING)
    log.handlers = [logging.NullHandler()]
    print(hardware())
    for name in args.parts:
        table: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            for row, column, value in PARTS[name](seed, args):
                table[row][column].append(value)
        columns = list(next(iter(table.values())))
        print(f"{PARTS[name].__doc__} In percent, over {args.seeds} seeds.")
        rows = [
            [row, *(f"{100 * np.nanmean(cells[c]):.1f}" for c in columns)] for row, cells in table.items()
        ]
        print_table(["", *columns], rows)


if __name__ == "__main__":
    main()
