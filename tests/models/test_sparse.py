import numpy as np
from scipy import sparse

from nsl_nodenet.models.sparse import SparseOperator, to_tensor
from nsl_nodenet.tf_import import tf


def test_the_gradient_is_right_and_does_not_depend_on_the_thread_schedule():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((2000, 1000), density=0.02, rng=rng)
    upstream, kernel = tf.constant(rng.normal(size=(2000, 128)), tf.float32), tf.zeros((1000, 128))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(kernel)
        product = SparseOperator(to_tensor(matrix)) @ kernel
    first, *others = (tape.gradient(product, kernel, upstream).numpy() for _ in range(30))
    np.testing.assert_allclose(first, matrix.T @ upstream.numpy(), atol=1e-4)
    assert all(np.array_equal(first, other) for other in others)
