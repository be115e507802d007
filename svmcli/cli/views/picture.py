"""The result of `svm plot`. Each renderer loads a slow library, so only one is imported."""

import logging
import os
import shutil
import sys

from svmcli.plots.picture import Picture


def show_picture(picture: Picture) -> None:
    from svmcli.plots import terminal

    colour = sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"
    print(terminal.render(picture, *shutil.get_terminal_size(), colour=colour))


def as_image(picture: Picture, kind: str) -> bytes:
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it remarks on its caches
    from svmcli.plots import image

    return image.render(picture, kind)
