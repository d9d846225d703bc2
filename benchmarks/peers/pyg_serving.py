"""How long PyG's two-layer GCN takes to classify one paper from its two-hop neighbourhood.

Usage: pyg_serving.py FEATURES.npz ADJACENCY.npz CLASS_COUNT. Prints the median in seconds.
"""

import statistics
import sys
import time

import numpy as np
import torch
from scipy import sparse
from torch_geometric.nn import GCN
from torch_geometric.utils import k_hop_subgraph


def main(features_file: str, adjacency_file: str, class_count: str) -> None:
    features = torch.from_numpy(sparse.load_npz(features_file).toarray())
    edges = torch.from_numpy(np.array(sparse.load_npz(adjacency_file).nonzero(), np.int64))
    model = GCN(features.shape[1], 64, num_layers=2, out_channels=int(class_count)).eval()
    seconds = []
    with torch.inference_mode():
        for paper in range(1024):
            start = time.perf_counter()
            nodes, near, position, _ = k_hop_subgraph(paper, 2, edges, True, num_nodes=len(features))
            model(features[nodes], near)[position].softmax(dim=1).numpy()
            seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
