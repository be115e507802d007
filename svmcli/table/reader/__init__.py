"""The one reader behind every command and the Python API."""

from svmcli.io.sources import Source, paths_of
from svmcli.table.reader.point import read_point
from svmcli.table.reader.scoring import read_scoring
from svmcli.table.reader.training import read_training

__all__ = ["Source", "paths_of", "read_point", "read_scoring", "read_training"]
