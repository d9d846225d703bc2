"""Times stock `nsl.tools.build_graph`, without imports. Usage: nsl_build_graph.py IN.tfr OUT.tsv THRESHOLD"""

import sys
import time

import neural_structured_learning as nsl

if __name__ == "__main__":
    start = time.perf_counter()
    nsl.tools.build_graph([sys.argv[1]], sys.argv[2], similarity_threshold=float(sys.argv[3]))
    print(time.perf_counter() - start)
