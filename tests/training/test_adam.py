import numpy as np

from nsl_nodenet.tf_import import keras, tf
from nsl_nodenet.training.adam import BETA_1, BETA_2, EPSILON, Adam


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
