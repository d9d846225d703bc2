import numpy as np
from scipy import sparse

from nsl_nodenet.models.sparse import SparseDense, to_tensor
from nsl_nodenet.tf_import import keras, tf
from nsl_nodenet.training.optimizers import BETA_1, BETA_2, EPSILON, Adam, RowAdagrad


def test_it_takes_the_steps_of_keras_with_a_penalty_on_kernels_only():
    rng = np.random.default_rng(0)
    start = [rng.normal(size=shape).astype(np.float32) for shape in ((3, 2), (2,))]
    ours, theirs = list(map(tf.Variable, start)), list(map(keras.Variable, start))
    adam, reference = Adam(ours), keras.optimizers.Adam(0.1, BETA_1, BETA_2, EPSILON)
    for step in range(1, 6):
        kernel, bias = (tf.constant(rng.normal(size=each.shape), tf.float32) for each in start)
        adam.apply([kernel, bias], *tf.unstack(tf.constant([step, 0.1, 0.5])))
        reference.apply([kernel + 0.5 * theirs[0], bias], theirs)
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-5)


def one_step(features, by_rows=False):
    """The layer's weights before and after a step towards fixed outputs. It starts centred."""
    layer, wanted = SparseDense(features.shape[1], 3, seed=0), np.random.default_rng(1).normal(size=(6, 3))
    layer.bias.assign(-np.asarray(features.mean(axis=0), np.float32) @ layer.kernel.numpy())
    layer.by_rows, variables, before = by_rows, [layer.kernel.value, layer.bias.value], layer.get_weights()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(layer.call(to_tensor(features)) - wanted))
    RowAdagrad(variables, features).apply(tape.gradient(loss, variables), *tf.constant([1, 0.001, 0]))
    return before, layer.get_weights()


def test_a_step_by_rows_equals_a_dense_one_and_leaves_absent_features_alone():
    features = np.random.default_rng(0).random((6, 5), np.float32) * [1, 0, 1, 1, 0]
    before, after = one_step(sparse.csr_array(features), by_rows=True)
    for found, expected in zip(after, one_step(features)[1], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert (after[0] != before[0]).any(axis=1).tolist() == [True, False, True, True, False]


def test_an_offset_in_the_features_does_not_change_what_is_learnt():
    features = np.random.default_rng(0).random((6, 5), np.float32)
    outputs = [
        moved @ kernel + bias for moved in (features, features + 5) for kernel, bias in one_step(moved)[1:]
    ]
    np.testing.assert_allclose(*outputs, atol=1e-3)
