"""The trained model, its folder, its predictions and its server, without TensorFlow."""
