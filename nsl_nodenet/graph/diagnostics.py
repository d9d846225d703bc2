"""What a graph looks like, and whether it can be trained on."""

import numpy as np
from scipy import sparse

from nsl_nodenet.errors import InputError, option
from nsl_nodenet.graph.columns import Column, Kind
from nsl_nodenet.graph.copies import digests
from nsl_nodenet.graph.findings import ColumnSummary, Diagnosis
from nsl_nodenet.graph.graph import Graph
from nsl_nodenet.graph.labels import Labels
from nsl_nodenet.split_options import Role

_SAMPLED_EDGES = 200_000


def check_trainable(graph: Graph) -> None:
    """Raises InputError if no classifier, or no graph term, can come of this graph."""
    if problems := _problems(graph):
        raise InputError(problems[0])


def _problems(graph: Graph) -> list[str]:
    labels, counts = graph.labels, graph.edge_counts
    where = f"{graph.name}, column {graph.label_column!r}" if graph.label_column else graph.name
    sizes = labels.sizes
    labelled, present = int(labels.known.sum()), np.flatnonzero(sizes)
    problems, label = [], option("label")
    if not labelled:
        advice = graph.label_advice or f"Label some nodes of each class, or choose a column with {label}."
        problems.append(f"{where} has no labels. {advice}")
    elif len(present) == 1:
        problems.append(
            f"{where} has only one class, {labels.classes[present[0]]!r}. Label some nodes of another class, "
            f"or choose another column with {label}."
        )
    elif labelled > 20 and len(present) > 0.9 * sizes.sum():
        problems.append(
            f"{where} has {len(present):,} classes for {labelled:,} labelled nodes, like a title or a "
            f"measurement. Choose a column of classes with {label}."
        )
    if labelled and graph.roles_are_default and graph.roles is not None and Role.TRAIN not in graph.roles:
        problems.append(
            f"The split of {graph.name} has no training nodes. Mark the rows to learn from as train."
        )
    if not graph.columns:
        problems.append(
            f"{graph.name} has no features. The model classifies a node by its own text or numbers, so add "
            f"such a column, or keep one that was left out with {option('types', {'COL': 'TYPE'})}."
        )
    ends = f"{option('edge_source')}, {option('edge_target')}"
    if counts.rows and counts.unknown == counts.rows:
        problems.append(
            f"None of the {counts.rows:,} edges joins two nodes of {graph.name}, so the graph term cannot "
            f"work. {graph.edge_advice} Choose the matching columns with {ends} and {option('id')}."
        )
    elif counts.rows and not graph.edge_count:
        problems.append(
            f"No edge of {graph.name} is usable ({counts}), so the graph term cannot work. Check {ends} and "
            f"{option('edge_weight')}, or leave the edges out."
        )
    return problems


def diagnose(graph: Graph) -> Diagnosis:
    """Counts, columns, classes, degrees and how far links follow classes, with what that means."""
    from scipy.sparse.csgraph import connected_components

    links = (graph.adjacency + graph.adjacency.T).tocsr() if graph.directed else graph.adjacency
    degrees = np.diff(links.indptr)
    component_count, components = connected_components(links, directed=False)
    sizes, outside = graph.labels.sizes, graph.references
    labelled_edges, same_class, by_chance = _agreement(graph.labels, links)
    return Diagnosis(
        name=graph.name,
        nodes=graph.node_count,
        labelled=int(graph.labels.known.sum()),
        multi_label=graph.labels.multi,
        classes={graph.labels.classes[code]: int(sizes[code]) for code in np.argsort(-sizes, kind="stable")},
        columns=tuple(map(_summary, graph.columns)),
        edges=graph.edge_count,
        directed=graph.directed,
        edge_rows=graph.edge_counts,
        outside_links=0 if outside is None else int(outside.cites.nnz + outside.cited_by.nnz),
        median_degree=float(np.median(degrees)),
        mean_degree=float(degrees.mean()),
        max_degree=int(degrees.max()),
        isolated=int((degrees == 0).sum()),
        components=int(component_count),
        largest_component=int(np.bincount(components).max()),
        duplicate_documents=graph.node_count - len(np.unique(digests(graph.columns))) if graph.columns else 0,
        labelled_edges=labelled_edges,
        same_class=same_class,
        same_class_by_chance=by_chance,
        notes=graph.notes,
        problems=tuple(_problems(graph)),
    )


def _summary(column: Column) -> ColumnSummary:
    values = column.values
    if column.kind is Kind.MATRIX:
        filled = (values != 0).sum(axis=1)
        empty, detail = filled == 0, f"{values.shape[1]:,} values, {filled.mean():,.1f} non-zero per node"
    elif not column.kind.holds_strings:
        empty = np.isnan(values)
        known = values[~empty] if not empty.all() else np.zeros(1)
        boolean = column.kind is Kind.BOOLEAN
        detail = f"{known.mean():.0%} true" if boolean else f"{known.min():g} to {known.max():g}"
    else:
        empty = values == ""
        known = values[~empty] if not empty.all() else values[:1]
        if column.kind is Kind.DATE:
            detail = f"{known.min()[:10]} to {known.max()[:10]}"
        elif column.kind is Kind.CATEGORY:
            detail = f"{len(set(known)):,} values"
        else:
            joiner = None if column.kind is Kind.TEXT else column.spec.joiner
            words = np.mean([len(text.split(joiner)) for text in known[:: len(known) // 2000 + 1]])
            detail = f"{words:,.0f} {'words' if column.kind is Kind.TEXT else 'items'} per node"
    return ColumnSummary(column.name, str(column.kind), int(empty.sum()), detail)


def _agreement(labels: Labels, links: sparse.csr_array) -> tuple[int, float | None, float | None]:
    """Edges between labelled nodes, the share that share a class, and that share for random pairs of ends."""
    edges = sparse.triu(links, format="coo")
    labelled = labels.known[edges.row] & labels.known[edges.col]
    sources, targets = edges.row[labelled], edges.col[labelled]
    if not len(sources):
        return 0, None, None
    ends = np.concatenate([sources, targets])
    if not labels.multi:
        codes = labels.codes
        shares = np.bincount(codes[ends]) / len(ends)
        return len(sources), float((codes[sources] == codes[targets]).mean()), float(shares @ shares)
    member = labels.membership
    pairs = (sources, targets), np.random.default_rng(0).choice(ends, (2, _SAMPLED_EDGES))
    same, chance = (
        float((member[one].multiply(member[other]).sum(axis=1) > 0).mean()) for one, other in pairs
    )
    return len(sources), same, chance
