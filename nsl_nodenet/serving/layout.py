"""The names inside a version folder. They are part of the model format."""

FORMAT_VERSION = 2

GRAPH_FILE = "saved_model.pb"
VARIABLES_FILE = "variables/variables.data-00000-of-00001"
CARD_FILE = "model_card.json"
REPORT_FILE = "report.html"
REQUEST_FILE = "sample_request.json"
SPARSE_REQUEST_FILE = "sample_request_sparse.json"
LINKED_REQUEST_FILE = "sample_request_linked.json"
RESPONSE_FILE = "sample_response.json"

# TensorFlow leaves this folder alone. It holds the encoder's files too.
EXTRA = "assets.extra/"
MODEL_FILE = f"{EXTRA}model.json"
ARRAYS_FILE = f"{EXTRA}arrays.bin"
WARMUP_FILE = f"{EXTRA}tf_serving_warmup_requests"

DEFAULT = "serving_default"
LINKED = "linked"
SPARSE = "sparse"
CLASSIFY = "classify"
EMBED = "embed"
EMBED_SPARSE = "embed_sparse"

LINKS_INPUT = "links"
