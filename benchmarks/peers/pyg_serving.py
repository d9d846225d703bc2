"""How long PyG's two-layer GCN takes to classify one paper from its two-hop neighbourhood.

Usage: pyg_serving.py FEATURES.npz ADJACENCY.npz CLASS_COUNT LINKS. Prints the median in seconds.
With LINKS above 0 the paper is new, and is first joined to that many papers of the graph.
"""

import statistics
import sys
import time

import numpy as np
import torch
from scipy import sparse
from torch_geometric.nn import GCN
from torch_geometric.utils import k_hop_subgraph


def main(features_file: str, adjacency_file: str, class_count: str, link_count: str) -> None:
    features = torch.from_numpy(sparse.load_npz(features_file).toarray())
    edges = torch.from_numpy(np.array(sparse.load_npz(adjacency_file).nonzero(), np.int64))
    model = GCN(features.shape[1], 64, num_layers=2, out_channels=int(class_count)).eval()
    seconds, count, rng = [], len(features), np.random.default_rng(0)
    features = torch.cat([features, features[:1]])  # a row for the new paper
    with torch.inference_mode():
        for paper in range(1024):
            cited = torch.from_numpy(rng.choice(count, int(link_count), replace=False))
            start, centre, joined = time.perf_counter(), paper, edges
            if len(cited):
                features[count], centre = features[paper], count
                new = torch.stack([torch.full_like(cited, count), cited])
                joined = torch.cat([edges, new, new.flip(0)], dim=1)
            nodes, near, position, _ = k_hop_subgraph(centre, 2, joined, True, num_nodes=count + 1)
            model(features[nodes], near)[position].softmax(dim=1).numpy()
            seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
