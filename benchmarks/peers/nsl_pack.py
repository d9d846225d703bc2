"""The NSL peer for packing. Usage: nsl_pack.py LABELED.tfr GRAPH.tsv OUT.tfr MAX_NEIGHBORS"""

import sys

import neural_structured_learning as nsl

if __name__ == "__main__":
    labeled, graph, out, max_neighbors = sys.argv[1:]
    nsl.tools.pack_nbrs(labeled, "", graph, out, max_nbrs=int(max_neighbors))
