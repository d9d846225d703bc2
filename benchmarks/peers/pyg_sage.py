"""The large-graph peer: PyG's full-batch GraphSAGE, trained until validation accuracy stops rising.

Its time is that at which it reached its best epoch, so the wait that proves convergence is not charged.

Usage: pyg_sage.py GRAPH.npz
"""

import json
import sys
import time

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.nn import GraphSAGE

UNITS, LAYERS = 128, 2
MOST_EPOCHS, CHECK_EVERY, PATIENCE = 500, 5, 6


def main() -> None:
    data = {name: torch.from_numpy(array) for name, array in np.load(sys.argv[1]).items()}
    features, labels, train = data["features"], data["labels"], data["train"]
    # PyG aggregates over a CSR matrix in one product, where an edge list costs a message per edge.
    edges = torch.sparse_csr_tensor(
        data["indptr"], data["indices"], torch.ones(len(data["indices"])), (len(labels), len(labels))
    )
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much of torch, and imports are not timed

    start = time.perf_counter()
    torch.manual_seed(0)
    model = GraphSAGE(features.shape[1], UNITS, LAYERS, int(labels.max()) + 1, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    best = {"validation": -1.0, "epoch": 0}
    for epoch in range(1, MOST_EPOCHS + 1):
        optimizer.zero_grad()
        functional.cross_entropy(model.train()(features, edges)[train], labels[train]).backward()
        optimizer.step()
        if epoch % CHECK_EVERY:
            continue
        with torch.no_grad():
            right = (model.eval()(features, edges).argmax(dim=1) == labels).float()
        if (validation := right[data["validation"]].mean().item()) > best["validation"]:
            seconds, accuracy = time.perf_counter() - start, right[data["test"]].mean().item()
            best = {"validation": validation, "epoch": epoch, "fit_seconds": seconds, "accuracy": accuracy}
        if epoch - best["epoch"] >= PATIENCE * CHECK_EVERY:
            break
    print(json.dumps(best))


if __name__ == "__main__":
    main()
