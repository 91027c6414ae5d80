"""A `command` as a script in which each value is a variable.

The shell never parses what a variable holds, so a value cannot become syntax even where this
reader is wrong about the quoting. The reader only chooses how to spell the variable.
"""

import re
from typing import Any

from agentsandbox.errors import ConfigError
from agentsandbox.templates import Template
from agentsandbox.values import to_json
from agentsandbox.values.display import json_text

# Stands for a value. No script can hold it.
_HOLE = "\0"
_HERE = re.compile(r"""<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)""")
_LEADING = r"\s*(?:(?:if|then|elif|else|while|until|do|exec|command|!|\{)\s+)*"
_NAMES_PROGRAM = re.compile(_LEADING + r"""["']?""")
_RUNS_TEXT = re.compile(
    _LEADING + r"(?:eval|trap|alias)\s.*"
    r"""|(?:.*[\s/])?(?:ba|da|z|k)?sh\s+(?:-\w+\s+)*-\w*c\s+(?:'[^']*|"[^"]*|[^\s'"]*)""",
    re.DOTALL,
)


def as_text(value: Any) -> str:
    """Text as it is, nothing for None, and JSON for what has parts."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else json_text(to_json(value))


def to_script(command: Template) -> tuple[str, dict[str, str]]:
    """The script, with its lines where they were, and the variables that it needs."""
    texts = list(map(as_text, command.values))
    if any(_HOLE in text for text in (*command.parts, *texts)):
        raise ConfigError("a command cannot hold a NUL character. Give such data as the input.")
    variables = {f"_value_{number}": text for number, text in enumerate(texts, 1)}
    if not variables:
        return command.parts[0], {}
    return _Reader(_HOLE.join(command.parts), variables, list(variables)).commands(), variables


class _Reader:
    """Each method reads one construct, and gives it back with variables for its holes."""

    def __init__(self, text: str, variables: dict[str, str], names: list[str]) -> None:
        self.text, self.at = text, 0
        self.variables, self.names = variables, names
        self.command_start: int | None = None

    def take(self, pattern: str) -> str:
        found = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        self.at += len(found[0]) if found else 0
        return found[0] if found else ""

    def commands(self, nested: bool = False) -> str:
        out, depth = "", 0
        documents: list[re.Match[str]] = []
        outer, self.command_start = self.command_start, self.at
        while self.at < len(self.text):
            starts_word = self.at == 0 or self.text[self.at - 1] in " \t\n;&|("
            if starts_word and (comment := self.take(r"#[^\n]*")):
                del self.names[: comment.count(_HOLE)]
            elif self.take("'"):
                out += "'" + self.single_quoted()
            elif self.take('"'):
                out += '"' + self.expanding('"')
            elif here := _HERE.match(self.text, self.at):
                if _HOLE in here[2]:
                    raise ConfigError("a value cannot be the word that ends a here-document.")
                self.at = here.end()
                documents.append(here)
                out += f"<<{here[1]}{_end_word(here, self.text)}"
            elif mark := self.take(r"[\n;&|()]"):
                out += mark
                depth += (mark == "(") - (mark == ")")
                if nested and depth < 0:
                    break
                while mark == "\n" and documents:
                    out += self.document(documents.pop(0))
                self.command_start = None if mark == ")" else self.at
            else:
                out += self.piece()
        self.command_start = outer
        return out

    def single_quoted(self) -> str:
        out = self.take(r"[^'\0]*")
        while self.take(_HOLE):
            out += f"'\"${self.name()}\"'" + self.take(r"[^'\0]*")
        return out + self.take("'")

    def expanding(self, end: str | None) -> str:
        out = ""
        while self.at < len(self.text):
            if end and self.take(end):
                return out + end
            out += self.piece()
        return out

    def piece(self) -> str:
        if self.take(_HOLE):
            name = self.name()
            # This spelling is one word both inside double quotes and outside them.
            return f'${{{name}+"${name}"}}'
        if before := self.take(r"[$\\](?=\0)"):
            return "\\" + before
        if self.take(r"\$\(\("):
            return "$((" + self.arithmetic()
        if self.take(r"\$\("):
            return "$(" + self.commands(nested=True)
        if _HOLE in (whole := self.take(r"`(?:\\.|[^`\\])*`|\$\{[^}]*\}|\$\[[^]]*\]")):
            raise ConfigError(
                "a value cannot stand inside `…` or ${…}. "
                "Write $(…), or first assign it: name={{ value }}."
            )
        return whole or self.take(r"\\.|\$\$|.")

    def arithmetic(self) -> str:
        out, depth = "", 2
        while depth and (character := self.take(".")):
            depth += (character == "(") - (character == ")")
            if character == _HOLE:
                # Here, and only here, the shell evaluates what a variable holds.
                name = self.names.pop(0)
                if not re.fullmatch(r"-?(0|[1-9][0-9]*)", self.variables[name]):
                    raise ConfigError("a value inside $((…)) must be a whole number.")
                character = f"(${name})"
            out += character
        return out

    def document(self, here: re.Match[str]) -> str:
        tabs, word = r"\t*" if here[1] else "", _unquoted(here[2])
        body = self.take(rf"(?:(?!{tabs}{re.escape(word)}(?:\n|\Z))[^\n]*(?:\n|\Z))*")
        self.take(r"[^\n]*\n?")
        if word != here[2]:
            # A quoted document expands nothing, so it becomes a plain one with all escaped.
            body = re.sub(r"[\\$`]", r"\\\g<0>", body)
        body = _Reader(body, self.variables, self.names).expanding(None)
        return f"{body}{_end_word(here, self.text)}\n"

    def name(self) -> str:
        """The variable for the hole that has just been read."""
        if self.command_start is not None:
            before = self.text[self.command_start : self.at - 1]
            if _NAMES_PROGRAM.fullmatch(before):
                raise ConfigError(
                    "a value cannot be the command itself. Write the program's name, "
                    "and give values as its arguments."
                )
            if _RUNS_TEXT.fullmatch(before):
                raise ConfigError(
                    "a value given to eval, trap or sh -c would be run as a command. "
                    "Pass it as an argument: sh -c 'echo \"$1\"' sh {{ value }}"
                )
        return self.names.pop(0)


def _unquoted(word: str) -> str:
    return re.sub(r"""['"\\]""", "", word)


def _end_word(here: re.Match[str], script: str) -> str:
    """One that needs no quotes, whatever the author chose."""
    word = f"END_{here.start()}"
    while word in script:
        word += "_"
    return word
