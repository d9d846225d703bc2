"""The report: one HTML page that needs no network and runs no script."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from nsl_nodenet.api import results
from nsl_nodenet.api.report import held_out
from nsl_nodenet.api.report.charts import colour
from nsl_nodenet.api.report.curves import loss_charts
from nsl_nodenet.api.report.doubts import doubtful_labels
from nsl_nodenet.api.report.embedding_map import embedding_map
from nsl_nodenet.api.report.rendering import render
from nsl_nodenet.api.report.sample import labelled_sample
from nsl_nodenet.api.report.top_features import top_features
from nsl_nodenet.serving.classifier import Classifier
from nsl_nodenet.serving.page import Page
from nsl_nodenet.training.corpus import Corpus
from nsl_nodenet.version import __version__

_MOST_CLASSES = 40


def report(
    classifier: Classifier, corpus: Corpus, tests: dict[str, results.HeldOut | None], curves: pd.DataFrame
) -> Page:
    """It names documents by id alone, because it travels with the model."""
    graph = corpus.graph
    classes, multi = graph.labels.classes, graph.labels.multi
    sizes = np.bincount(graph.labels.membership.indices, minlength=len(classes))
    by_size = np.argsort(-sizes, kind="stable")
    listed = by_size[:_MOST_CLASSES].tolist()
    scored = {name: test for name in held_out.TITLES if (test := tests[name])}
    values: dict[str, Any] = {
        "version": __version__,
        "today": date.today(),
        "card": classifier.card,
        "graph": graph,
        "feature_count": classifier.encoder.width,
        "scores": results.scores_of(tests),
        "expectation": results.what_to_expect(**results.scores_of(tests)),
        "listed": [(code, classes[code], colour(rank)) for rank, code in enumerate(listed)],
        "losses": loss_charts(curves),
    }
    if scored:
        name, test = next(iter(scored.items()))
        values |= {
            "tested": test.scores,
            "tested_title": held_out.TITLES[name],
            "calibration": held_out.calibration_chart(scored, multi),
        }
        if multi:
            values["decisions"] = held_out.decision_counts(test)
        else:
            values["confusion"] = held_out.confusion(test, classes, by_size)
        if graph.edge_count:
            values["degrees"] = held_out.degree_chart(scored, graph.adjacency, multi)
    if sample := labelled_sample(corpus, classifier):
        test_rows = np.concatenate([[], *(test.rows for test in scored.values())])
        values |= {
            "sampled": len(sample.rows),
            "map": embedding_map(sample, classifier, test_rows, classes, by_size),
            "features": top_features(sample, classifier, classes, listed),
            "doubts": doubtful_labels(sample, graph),
        }
    return Page(render("report.html", **values))
