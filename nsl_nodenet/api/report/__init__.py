"""The HTML report of a fit, and the plots that notebooks show."""
