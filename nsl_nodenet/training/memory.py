from nsl_nodenet.training.sources import fits_in_memory

__all__ = ["fits_in_memory"]
