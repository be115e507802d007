"""A model of format 1 as one of format 2 that gives the same answers."""

from typing import Any

NOTHING = {"type": "<f8", "shape": [0], "offset": 0}


def from_format_1(model: Any) -> None:
    """Changes the parsed JSON in place."""
    encoder, machine = model["encoder"], model["machine"]
    encoder["schema"]["gap_words"] = []
    encoder |= {"ngrams": 1, "whole_words": False, "means": NOTHING, "deviations": NOTHING}
    encoder |= dict.fromkeys(["knots", "ranks", "profile"])
    del machine["kernel_function"]
    machine |= dict.fromkeys(["relevance", "cells"])
    machine["certificate"]["solver"] = ""
    machine["settings"] |= {"learn_relevance": False, "ngrams": 1} | dict.fromkeys(
        ["cell_size", "normal", "select", "miss_cost", "threshold", "recall", "precision"]
    )
    model["origin"] = None
    if model["calibration"] is not None:
        unset = dict.fromkeys(["miss_costs", "threshold", "positive_share"])
        model["calibration"] = {"parameters": model["calibration"], "capped": True, **unset}
