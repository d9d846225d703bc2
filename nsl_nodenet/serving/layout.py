"""The names inside a version folder. They are part of the model format."""

FORMAT_VERSION = 1

GRAPH_FILE = "saved_model.pb"
CARD_FILE = "model_card.json"
REPORT_FILE = "report.html"
REQUEST_FILE = "sample_request.json"
SPARSE_REQUEST_FILE = "sample_request_sparse.json"
RESPONSE_FILE = "sample_response.json"
ENCODER_FILE = "assets.extra/encoder.json"
WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

DEFAULT = "serving_default"
SPARSE = "sparse"
CLASSIFY = "classify"
EMBED = "embed"
EMBED_SPARSE = "embed_sparse"
