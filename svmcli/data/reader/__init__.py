"""The one reader behind every command and the Python API."""

from svmcli.data.reader.point import read_point
from svmcli.data.reader.scoring import read_scoring
from svmcli.data.reader.training import read_training
from svmcli.data.sources import Source, paths_of

__all__ = ["Source", "paths_of", "read_point", "read_scoring", "read_training"]
