"""Cuts one line of LLVM text into words. Commas are dropped: the grammar that clang uses reads the same without."""

from __future__ import annotations

import re

# The commonest compound types are single words, so that reading one is a single look-up.
_WORD = re.compile(r'ptr addrspace\(\d+\)|[%@!c]?"[^"]*"|[-+\w.$%@!#]+|<\d+ x \w+>|[^\s,]', re.ASCII)
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")


class UnsupportedConstructError(Exception):
    """Its message names something that the IR cannot express. Whoever knows the user's line reports it."""


class Tokens(list[str]):
    """The words not yet read, last first: `pop()` reads one, and `[-1]` peeks. The last to be read is empty."""

    __slots__ = ()

    def __init__(self, line: str) -> None:
        super().__init__(_WORD.findall(line))
        self.append("")
        self.reverse()

    def accept(self, word: str) -> bool:
        found = self[-1] == word
        if found:
            self.pop()
        return found

    def take(self, words: frozenset[str]) -> list[str]:
        """Read for as long as the next word is one of `words`."""
        taken = []
        while self[-1] in words:
            taken.append(self.pop())
        return taken

    def skip_parentheses(self) -> None:
        """Read past a balanced group, if one comes next."""
        depth = int(self.accept("("))
        while depth:
            word = self.pop()
            depth += (word == "(") - (word == ")")

    def number_after(self, word: str, default: int) -> int:
        """The number that follows `word` in the rest of the line."""
        return int(self[self.index(word) - 1]) if word in self else default

    @property
    def finished(self) -> bool:
        """Whether a list of operands ends here."""
        return self[-1][:1] in ("", "!", ")")


def string_bytes(quoted: str) -> bytes:
    """The contents of a quoted word."""
    body = quoted[quoted.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]), body)


def string_text(quoted: str) -> str:
    return string_bytes(quoted).decode(errors="surrogateescape")


def symbol_name(word: str) -> str:
    """The name in `@name` or `@"name"`."""
    return string_text(word).removeprefix("\x01") if word[1] == '"' else word[1:]
