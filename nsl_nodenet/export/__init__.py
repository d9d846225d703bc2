"""The SavedModel, its signatures and its samples: the only TensorFlow on the way out."""
