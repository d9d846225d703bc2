"""The PyG peer: a two-layer GCN of 64 units, cached, without input dropout, for 200 epochs.

Usage: pyg_fit.py GRAPH.npz
"""

import json
import sys
import time

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional
from torch_geometric.nn import GCNConv


class GCN(torch.nn.Module):
    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        self.first = GCNConv(width, 64, cached=True)
        self.second = GCNConv(64, class_count, cached=True)

    def forward(self, features: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        hidden = functional.dropout(self.first(features, edges).relu(), 0.5, self.training)
        return self.second(hidden, edges)


def main() -> None:
    data = np.load(sys.argv[1])
    matrix = sparse.csr_matrix((data["data"], data["indices"], data["indptr"]), data["shape"])
    features = torch.from_numpy(matrix.toarray())
    edges, labels, train, test = (
        torch.from_numpy(data[key]).long() for key in ("edges", "labels", "train", "test")
    )
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much of torch, and imports are not timed

    start = time.perf_counter()
    torch.manual_seed(0)
    model = GCN(features.shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(model(features, edges)[train], labels[train]).backward()
        optimizer.step()
    seconds = time.perf_counter() - start
    right = model.eval()(features, edges).argmax(dim=1)[test] == labels[test]
    print(json.dumps({"fit_seconds": seconds, "accuracy": right.float().mean().item()}))


if __name__ == "__main__":
    main()
