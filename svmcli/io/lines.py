"""From bytes to numbered lines of text."""

import codecs
import io
from collections.abc import Callable
from typing import Any

from svmcli.errors import SvmError, UsageError
from svmcli.io.sources import reading

MAX_LINE = 2**25  # characters
PEEK_CHARACTERS = 2**23
READ_BYTES = 2**20


class Lines:
    """Decoded text, handed out in whole lines. A live pipe is never asked for more than needed."""

    def __init__(self, file: Any, name: str, encoding: str, live: bool) -> None:
        try:
            b"    ".decode(encoding, "ignore")  # refuses codecs that give no text, such as zip
            decoder = codecs.getincrementaldecoder(encoding)()
        except LookupError, ValueError:
            raise UsageError(
                f"--encoding {encoding} is not known. Try utf-8, cp1252 or utf-16."
            ) from None
        self.name, self.live = name, live
        self.number = 1  # of the next line
        self._read = file.read1 if live else file.read
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._ready = ""  # whole lines
        self._unfinished = ""  # the start of the line after them
        self._ended = False
        self._rewrite: Callable[[str], str] = str

    def rewrite_with(self, rewrite: Callable[[str], str]) -> None:
        """From here on, pass the text through a function that keeps the number of lines."""
        self._rewrite, self._ready = rewrite, rewrite(self._ready)

    def peek(self, count: int) -> list[str]:
        """The next lines, without their ends; fewer if the text ends or they are very long."""
        while (held := self._ready.count("\n")) < count:
            if (held > 2 and len(self._ready) > PEEK_CHARACTERS) or not self._fill():
                break
        return self._ready.split("\n", count)[:-1]

    def line(self, index: int) -> str | None:
        """The line that many after the next one, if there is one."""
        lines = self.peek(index + 1)
        return lines[index] if index < len(lines) else None

    def skip(self, count: int) -> None:
        self._ready = self._ready.split("\n", count)[-1]
        self.number += count

    def take(self, enough: int | None = None) -> str:
        """The lines at hand, or as many as make `enough` characters. "" only at the end."""
        while not self._ready and self._fill():
            pass
        end = self._ready.find("\n", enough) + 1 if enough else 0
        text = self._ready[:end] or self._ready
        self._ready = self._ready[len(text) :]
        self.number += text.count("\n")
        return text

    def ends_in(self, filler: str) -> bool:
        """Whether only these characters are left. Never so on a pipe, which may bring more."""
        while not (self.live or self._ready.strip(filler) or len(self._ready) > MAX_LINE):
            if not self._fill():
                return True
        return False

    def give_back(self, lines: list[str]) -> None:
        self._ready = "\n".join([*lines, self._ready])
        self.number -= len(lines)

    def _fill(self) -> bool:
        """Read once more, unless the text has ended."""
        if self._ended:
            return False
        with reading(self.name):
            content = self._read(READ_BYTES)
        self._ended = not content if self.live else len(content) < READ_BYTES
        text = self._decode(content)
        if self._ended and (text or self._unfinished) and not text.endswith("\n"):
            text += "\n"
        rest_of_line = text.find("\n") if "\n" in text else len(text)
        if len(self._unfinished) + rest_of_line > MAX_LINE:
            raise SvmError(
                f"{self._place('')} is longer than the limit of {MAX_LINE:,} characters. "
                "Check that this is a table."
            )
        if end := text.rfind("\n") + 1:
            self._ready += self._rewrite(self._unfinished + text[:end])
            self._unfinished = ""
        self._unfinished += text[end:]
        return True

    def _decode(self, content: bytes) -> str:
        try:
            text = self._decoder.decode(content, final=self._ended)
        except UnicodeError as error:
            before = content[: getattr(error, "start", 0)].decode("latin-1")
        else:
            if "\0" not in text:
                return text
            before = text[: text.index("\0")]
        raise SvmError(
            f"{self._place(before)} is not text in the expected encoding. "
            "Name the file's own: --encoding cp1252 (Excel) or utf-16."
        )

    def _place(self, before: str) -> str:
        ends = (self._ready + before).count("\n")
        return f"{self.name}, line {self.number + ends}"
