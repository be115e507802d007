"""A model of format 1 as one of format 2 that gives the same answers."""

from typing import Any


def from_format_1(model: Any) -> None:
    """Changes the parsed JSON in place."""
    del model["machine"]["kernel_function"]
    model["encoder"]["whole_words"] = False
    if model["calibration"] is not None:
        model["calibration"] = {"parameters": model["calibration"], "capped": True}
