import numpy as np
import pytest

from nsl_nodenet import InputError, dataset, pack
from nsl_nodenet.graph import Role, SplitOptions, make_split


def test_a_training_batch_holds_the_graph(graph, split, tmp_path, tf, small_shards):
    pack(graph, split, tmp_path, max_neighbors=None, compress=True)
    batches = dataset(tmp_path, batch_size=100)
    ((features, labels),) = batches
    row_of = {float(value): row for row, value in enumerate(graph.columns[1].values[:, 0])}

    def rows(prefix):
        return np.array([row_of.get(float(value), -1) for value in features[prefix + "vector"][:, 0]])

    own, trains = rows(""), split.roles == Role.TRAIN
    assert len(batches) == 1 and sorted(own) == np.flatnonzero(split.roles != Role.NEW).tolist()
    np.testing.assert_array_equal(labels, np.where(trains, graph.labels.codes, -1)[own])
    assert features["title"][:, 0].numpy().tolist() == [
        text.encode() for text in graph.columns[4].values[own]
    ]
    found = np.zeros(graph.adjacency.shape)
    for prefix in (name.removesuffix("weight") for name in features if name.endswith("_weight")):
        far = rows(prefix)
        real, words = far >= 0, graph.columns[0].values.toarray()[far]
        found[own[real], far[real]] = features[prefix + "weight"].numpy()[real, 0]
        assert not features[prefix + "weight"].numpy()[~real].any()
        np.testing.assert_array_equal(tf.sparse.to_dense(features[prefix + "words"]), words * real[:, None])
        ends = features[prefix + "NL_unlabelled_ends"].numpy()[real, 0]
        np.testing.assert_array_equal(ends, 2 - trains[own[real]] - trains[far[real]])
    np.testing.assert_array_equal(found[own][:, own], graph.adjacency.toarray()[own][:, own])


def test_held_out_batches_have_labels_and_no_neighbours(graph, split, packed):
    ((features, labels),) = dataset(packed, "test", columns=["words"], sparse=False)
    rows = split.rows(Role.TEST, Role.NEW)
    assert features.keys() == {"words"}
    np.testing.assert_array_equal(features["words"], graph.columns[0].values[rows].toarray())
    np.testing.assert_array_equal(labels, graph.labels.codes[rows])


def test_several_labels_are_a_row_and_none_a_row_of_minus_ones(make_graph, tmp_path):
    graph = make_graph(multi=True)
    split = make_split(graph, SplitOptions())
    pack(graph, split, tmp_path)
    ((_, every),) = dataset(tmp_path, columns=["year"])
    ((_, labelled),) = dataset(tmp_path, columns=["year"], unlabelled=False)
    expected = graph.labels.membership[split.rows(Role.TRAIN)].toarray().tolist()
    assert sorted(labelled.numpy().tolist()) == sorted(expected)
    assert sorted(every.numpy().tolist()) == [[-1] * 3] * (len(every) - len(expected)) + sorted(expected)


def test_each_pass_has_a_new_order_that_the_seed_fixes(packed):
    def passes(batches):
        return [next(iter(batches))[1].numpy().tolist() for _ in range(2)]

    first, second = passes(dataset(packed, columns=["year"], seed=1))
    assert first != second and [first, second] == passes(dataset(packed, columns=["year"], seed=1))


def test_mistakes_and_damage_are_explained(packed):
    for arguments, message in [
        ((packed, "dev"), "train, validation, test"),
        ((packed.parent,), "not a packed"),
    ]:
        with pytest.raises(InputError, match=message):
            dataset(*arguments)
    for keywords, message in [
        ({"columns": ["body"]}, "no column 'body'"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"max_neighbors": -1}, "max_neighbors is -1"),
    ]:
        with pytest.raises(InputError, match=message):
            dataset(packed, **keywords)
    next(packed.glob("train-*")).write_bytes(b"")
    with pytest.raises(InputError, match="where the manifest counts"):
        dataset(packed)
