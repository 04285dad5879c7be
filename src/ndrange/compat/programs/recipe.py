"""Sorts an nvcc or hipcc command line into sources, options for both sides, and what concerns only the host."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ndrange.compat.programs.missing import refuse_library

T = TypeVar("T")

LANGUAGES = {
    ".cu": "cuda", ".hip": "hip", ".c": "c", ".cpp": "c++", ".cc": "c++", ".cxx": "c++", ".c++": "c++", ".C": "c++",
}  # fmt: skip
_NAMED_LANGUAGES = {"cu": "cuda", "cuda": "cuda", "hip": "hip", "c": "c", "c++": "c++"}

# Every program has these libraries, or has no use for them.
_IMPLIED_LIBRARIES = frozenset(
    "c m dl rt pthread stdc++ stdc++fs c++ gomp omp cuda cudart cudart_static cudadevrt amdhip64 nvToolsExt".split()  # noqa: SIM905
)
_WITHOUT_EFFECT = re.compile(
    r"-(pthread|fopenmp|pedantic|pg|link|dlink|dlto|run|keep|v|verbose|forward-unknown-to-host-compiler)"
    r"|-(allow-unsupported-compiler|std=(c|gnu)(89|90|99|11|17|18)|W(?!error$|all$|l,|error=all-warnings$).+|m.+)"
)
_WITH_UNUSED_VALUE = ("-o", "-output-file", "-cudart", "-t", "-threads", "-Xlinker", "-linker-options", "-Xnvlink")
_SPELLINGS = {"-library": "-l", "-library-path": "-L", "-compiler-options": "-Xcompiler", "-optimize": "-O"}
_WITH_VALUE = (*_WITH_UNUSED_VALUE, "-l", "-L", "-O", "-x", "-Xcompiler", "-default-stream")


@dataclass
class Recipe:
    """`options` are those that `Program` takes for CUDA."""

    sources: list[tuple[str, str]] = field(default_factory=list)  # each file with its language
    options: str = ""
    optimization: str | None = None
    libraries: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    stream_per_thread: bool = False


def read_recipe(words: Sequence[str]) -> Recipe:
    recipe, options, files, forced = Recipe(), list[str](), list[str](), None
    for name, value in _options(words):
        if not name:
            files.append(value)
        elif name == "-x":
            forced = _choice(name, value, _NAMED_LANGUAGES)
        elif name == "-default-stream":
            recipe.stream_per_thread = _choice(name, value, {"legacy": False, "null": False, "per-thread": True})
        elif name == "-O":
            recipe.optimization = _choice(name, value, {"0": "0", "1": "1", "g": "1", "s": "2", "2": "2", "3": "3"})
        elif name == "-L":
            recipe.library_folders.append(os.path.abspath(value))
        elif name == "-l" and value not in _IMPLIED_LIBRARIES:
            refuse_library(value)
            recipe.libraries.append(value)
        elif name not in _WITH_VALUE and not _WITHOUT_EFFECT.fullmatch(_one_dash(name)):
            options.append(name)
    if not files:
        raise ValueError(f"no source file was given; one ends in .py or in one of {', '.join(LANGUAGES)}")
    recipe.sources = [(file, forced or LANGUAGES[os.path.splitext(file)[1]]) for file in files]
    recipe.options = shlex.join(options)
    recipe.stream_per_thread |= "-DCUDA_API_PER_THREAD_DEFAULT_STREAM" in (word.partition("=")[0] for word in options)
    return recipe


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A source has no name. Words that are not known here have no value."""
    remaining, previous = iter(words), ""
    for word in remaining:
        name, value = _split(word)
        if name in _WITH_VALUE:
            if not (value := value or next(remaining, "")):
                raise ValueError(f"the option {word} needs a value")
            if name == "-Xcompiler":
                yield from _options(_host_options(value))
            else:
                yield name, value
        elif word.startswith("-") or previous in ("-D", "-I", "-include", "--pre-include"):
            yield word, ""
        elif os.path.splitext(word)[1] in LANGUAGES:
            yield "", word
        elif previous.startswith("-") and "=" not in previous:
            yield word, ""
        else:
            suffixes = ", ".join(LANGUAGES)
            raise ValueError(f"{word} is not a source file, which ends in {suffixes}; give arguments after `--`")
        previous = "" if name in _WITH_VALUE else word


def _host_options(text: str) -> list[str]:
    """Those that matter, among what `-Xcompiler` passes on."""
    words = iter(shlex.split(text.replace(",", " ")))
    joined = (word + next(words, "") if word in ("-D", "-U", "-I") else word for word in words)
    return [word for word in joined if word.startswith(("-D", "-U", "-I", "-O"))]


def _split(word: str) -> tuple[str, str]:
    name, _, value = _one_dash(word).partition("=")
    name = _SPELLINGS.get(name, name)
    is_joined = name not in _WITH_VALUE and word[:2] in ("-l", "-L", "-O") and word not in ("-lineinfo", "-link")
    return (word[:2], word[2:]) if is_joined else (name, value)


def _one_dash(word: str) -> str:
    return word.removeprefix("-" * word.startswith("--"))


def _choice(name: str, value: str, choices: dict[str, T]) -> T:
    if value not in choices:
        raise ValueError(f"the option {name} takes one of {', '.join(choices)}, not {value!r}")
    return choices[value]
