from nsl_nodenet.training.sources import InMemory as Corpus
from nsl_nodenet.training.sources import Packed as StreamedCorpus

Corpus.held_out = Corpus.chunks
__all__ = ["Corpus", "StreamedCorpus"]
