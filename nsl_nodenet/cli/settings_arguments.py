"""The flags for the fields of `Settings`."""

import argparse
from dataclasses import fields
from typing import Any

from nsl_nodenet.training.settings import CHOICES, Settings


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _widths(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


# argparse names a flag's type in its error message.
_numbers.__name__, _widths.__name__ = "list of numbers", "list of widths"


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model (what is not given is left to the recipe)").add_argument
    add(
        "--recipe",
        choices=CHOICES["recipe"],
        help="auto: taught by GNNs (default); paper: NodeNet; ngl: its forerunner; mlp: no graph",
    )
    add(
        "--text-model",
        metavar="NAME",
        help="also read text with this pretrained sentence encoder, from Hugging Face or a folder",
    )
    add("--tune", type=float, metavar="SECONDS", help="search further settings for this long")
    add("--class-weight", choices=CHOICES["class_weight"], help="balanced makes small classes count more")
    add("--hidden", type=_widths, metavar="N[,N]", help="the widths of the hidden layers")
    add("--dropout", type=float, metavar="F", help="after each hidden layer")
    add("--batch-norm", action=argparse.BooleanOptionalAction, help="before each activation")
    add("--scaling", choices=CHOICES["scaling"], help="of a feature matrix")
    add(
        "--alpha",
        type=_numbers,
        metavar="A[,A,A]",
        help="the graph term's strength; or on labelled, mixed and unlabelled edges",
    )
    add("--distance", choices=CHOICES["distance"], help="between linked nodes")
    add("--layer", choices=CHOICES["layer"], help="where the distance is taken (default: latent)")
    add("--steps", type=int, metavar="N", help="the most training steps")
    add("--learning-rate", type=float, metavar="F", help="of the Adam optimiser")
    add("--weight-decay", type=float, metavar="F", help="how strongly weights are drawn to zero")
    add("--batch-size", type=int, metavar="N", help="force mini-batches (default: for large graphs)")
    add("--no-refit", dest="refit", action="store_false", help="never learn validation or held-out labels")


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, checked, as keywords for `Settings` and `NodeNet`."""
    names = (each.name for each in fields(Settings) if each.name != "links")  # it is among the reading flags
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    Settings(**given)
    return given
