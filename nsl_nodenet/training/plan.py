"""How long, how wide and in what batches to train: a pure function of the data's size and the settings."""

import math
from dataclasses import dataclass, replace

from nsl_nodenet.training.settings import Settings

# Full-graph steps hold every node's hidden layers at once. Past these sizes, mini-batches take over.
FULL_GRAPH_NODES, FULL_GRAPH_EDGES = 10_000, 2_000_000
_PLAIN_BATCH, _AUTO_BATCH = 1024, 512
# With fewer terms than this in a document, dropping some soon leaves too little.
_SPARE_TERMS = 20
# Of the default recipe, chosen on validation splits of real graphs. Small changes to them matter little.
_UNITS, _DROPOUT, _RATE, _DECAY = 64, 0.2, 0.006, 0.02
_STEPS, _WORD_DROPOUT = 42, 0.35
_TEACHER_UNITS, _TEACHER_STEPS, _TEACHER_WORD_DROPOUT = 32, 45, 0.3
# The PageRank teacher's sample is held to this many stored values times classes.
_PAGE_RANK_CELLS = 12_000_000


@dataclass(frozen=True)
class Statistics:
    """All that a plan may depend on.

    Attributes:
        nodes, edges: Of the training graph. An undirected edge counts twice.
        labels: The number of training nodes.
        width, filled: The number of features, and how many a node has on average, a text model's aside.
    """

    nodes: int
    edges: int
    labels: int
    classes: int
    width: int
    filled: float
    streams: bool = False


@dataclass(frozen=True)
class Schedule:
    """One run of the loop. A checkpoint's run resumes only if its schedule prints the same.

    Attributes:
        batch_size: Seeds per step over all replicas; None is the full graph.
        warm_up: Steps over which the learning rate rises, so that a new run does not undo earlier ones.
        final_rate: The learning rate moves linearly to this share of itself.
        patience: Checks in a row without a better validation loss before stopping.
        seed: Runs that share one draw the same batches. By default each run draws its own.
    """

    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    batch_size: int | None = None
    warm_up: int = 1
    final_rate: float = 1.0
    check_every: int = 5
    patience: int = 6
    seed: int | None = None

    def continued(self, steps: float) -> "Schedule":
        """A short run after this one, which starts gently and winds down."""
        rate = self.learning_rate / 2
        return replace(self, steps=max(1, round(steps)), learning_rate=rate, warm_up=5, final_rate=0.1)


@dataclass(frozen=True)
class Plan:
    """What a recipe will do. The model card stores it.

    Attributes:
        network: The exported network's first run.
        word_dropout: The share of a node's terms that it does not see in a step.
        teacher, teacher_units, teacher_word_dropout: The same for the content teacher of `auto`.
        page_rank_nodes: The most nodes that the PageRank teacher trains on.
    """

    hidden: tuple[int, ...]
    dropout: float
    network: Schedule
    word_dropout: float = 0.0
    teacher: Schedule | None = None
    teacher_units: int = 0
    teacher_word_dropout: float = 0.0
    page_rank_nodes: int = 0


def plan(statistics: Statistics, settings: Settings) -> Plan:
    """`settings` are resolved. Whatever they give is kept."""
    made = _taught(statistics, settings) if settings.recipe == "auto" else _plain(statistics, settings)
    given = {name: getattr(settings, name) for name in ("steps", "learning_rate", "weight_decay")}
    return replace(
        made,
        hidden=settings.hidden or made.hidden,
        dropout=made.dropout if settings.dropout is None else settings.dropout,
        network=replace(made.network, **{name: value for name, value in given.items() if value is not None}),
    )


def in_batches(statistics: Statistics, full_graph: Schedule, size: int | None, most_nodes: int) -> Schedule:
    """That schedule or, for a large graph or a given batch size, its like in mini-batches."""
    is_small = statistics.nodes <= most_nodes and statistics.edges <= FULL_GRAPH_EDGES
    if size is None and is_small and not statistics.streams:
        return full_graph
    size = size or _PLAIN_BATCH
    steps = round(full_graph.steps * max(1.5, math.sqrt(statistics.labels / size)))
    return replace(full_graph, steps=steps, batch_size=size, final_rate=0.1, check_every=max(10, steps // 20))


def spare_share(statistics: Statistics) -> float:
    """From 0 to 1: how far nodes are bags of many terms, of which any few can be spared."""
    if statistics.filled > statistics.width / 2:
        return 0.0
    # Many nodes for each term are noise enough.
    return min(1, statistics.filled / _SPARE_TERMS) * min(1, 2 * statistics.width / statistics.nodes) ** 0.25


def _plain(statistics: Statistics, settings: Settings) -> Plan:
    # The prior that weight decay stands for matters less as labels grow in number.
    full_graph = Schedule(100, 0.007, 0.06 / math.sqrt(statistics.labels))
    return Plan((128,), 0.5, in_batches(statistics, full_graph, settings.batch_size, FULL_GRAPH_NODES))


def _taught(statistics: Statistics, settings: Settings) -> Plan:
    size, spare = settings.batch_size or _AUTO_BATCH, spare_share(statistics)

    def schedule(steps: int, nodes: int, final_rate: float) -> Schedule:
        """Steps grow with the square root of the nodes, since more nodes need fewer passes."""
        total = round(steps * math.sqrt(max(2, nodes / size)))
        return Schedule(total, _RATE, _DECAY / max(nodes, 500), size, warm_up=3, final_rate=final_rate)

    # Few features leave a network few weights for what it must learn about many nodes.
    units = _UNITS * (statistics.nodes / statistics.width) ** (1 / 3)
    cells_per_node = (statistics.filled + 4 * statistics.edges / statistics.nodes) * statistics.classes
    return Plan(
        hidden=(8 * round(min(max(units, _UNITS, statistics.classes), 4 * _UNITS) / 8),),
        dropout=_DROPOUT,
        network=schedule(_STEPS, statistics.nodes, 0.3),
        word_dropout=_WORD_DROPOUT * spare,
        teacher=schedule(_TEACHER_STEPS, statistics.labels, 0.05),
        teacher_units=min(max(_TEACHER_UNITS, statistics.classes), 2 * _TEACHER_UNITS),
        teacher_word_dropout=_TEACHER_WORD_DROPOUT * spare,
        page_rank_nodes=min(statistics.nodes, round(_PAGE_RANK_CELLS / max(cells_per_node, 1))),
    )
