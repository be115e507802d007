"""The one reader behind every command and the Python API."""

from svmcli.data.point import read_point
from svmcli.data.scoring import read_scoring
from svmcli.data.sources import Source, paths_of
from svmcli.data.training import read_training

__all__ = ["Source", "paths_of", "read_point", "read_scoring", "read_training"]
