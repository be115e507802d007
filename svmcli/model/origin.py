"""Where a model came from, so that its training rows can be found again without being kept."""

import hashlib
import os
from dataclasses import dataclass

from svmcli.io.sources import Source, paths_of
from svmcli.kernels.features import Array
from svmcli.settings import ReadOptions

READ_UNASKED = 200 * 10**6  # bytes; a larger table is read only if the user names it


@dataclass(frozen=True)
class TrainingFile:
    path: str  # as typed
    size: int
    sha256: str

    @staticmethod
    def of(path: str) -> TrainingFile:
        with open(path, "rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
            return TrainingFile(path, file.tell(), checksum)

    def is_at(self, path: str) -> bool:
        """Whether the same bytes are there. Only a regular file of the right size is opened."""
        if not _is_plain_file(path) or os.path.getsize(path) != self.size:
            return False
        return TrainingFile.of(path).sha256 == self.sha256


@dataclass(frozen=True, eq=False)
class Origin:
    version: str  # of svm
    files: tuple[TrainingFile, ...]  # none for a pipe or a table in memory
    reading: ReadOptions  # only what the schema does not record
    # The cells that training filled, counted along support vectors x numeric columns.
    # None if they are not known, or if the model holds no vectors.
    gaps: Array | None = None

    @staticmethod
    def of(source: Source, options: ReadOptions) -> Origin:
        """Call it before reading: a file that changes during the fit then counts as changed."""
        from importlib.metadata import version

        paths = _typed_paths(source)
        files = map(TrainingFile.of, paths) if all(map(_is_plain_file, paths)) else ()
        reading = ReadOptions(
            delimiter=options.delimiter,
            decimal=options.decimal,
            encoding=options.encoding,
            header=options.header,
            group=options.group,
            sheet=options.sheet,
            na_label=options.na_label,
        )
        return Origin(version("svmcli"), tuple(files), reading)

    def unchanged_paths(self) -> list[str] | None:
        """The training files, if they are all still there, the same, and quick to read."""
        paths = [file.path for file in self.files]
        quick = sum(abs(file.size) for file in self.files) <= READ_UNASKED
        return paths if quick and self._is_at(paths) else None

    def is_source(self, source: Source) -> bool:
        """Whether this is the training table, under any name."""
        return self._is_at(_typed_paths(source))

    def _is_at(self, paths: list[str]) -> bool:
        same_count = 0 < len(paths) == len(self.files)
        return same_count and all(map(TrainingFile.is_at, self.files, paths, strict=False))


def _typed_paths(source: Source) -> list[str]:
    """A glob or a folder gives the files that it stands for. A pipe stays `-`."""
    if isinstance(source, list | tuple) and paths_of(source):
        return [path for item in source for path in _typed_paths(item)]
    if isinstance(source, str | os.PathLike) and (source == "-" or os.path.isfile(source)):
        return [os.fspath(source)]
    return [str(path) for path in paths_of(source)]


def _is_plain_file(path: str) -> bool:
    """Reading a pipe or a device could hang, and so could /proc's files, which have size 0."""
    if path == "-" or not os.path.isfile(path):
        return False
    return os.path.getsize(path) > 0 and os.access(path, os.R_OK)
