"""The HTML report of a fit, the plots that notebooks show, and TensorBoard logs."""
