"""The type of a YAML scalar that has no quotes."""

import math
import re


def _spellings(words: dict[str, bool | None]) -> dict[str, bool | None]:
    return {cased: value for word, value in words.items() for cased in (word, word.title(), word.upper())}


_JSON_WORDS = _spellings({"": None, "~": None, "null": None, "true": True, "false": False})
_OTHER_WORDS = _spellings({"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False})
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,30})")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(?:[1-9][0-9]*|0x[0-9a-f]+|0o[0-7]+|0b[01]+)", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[-+]?[0-9]+)?", re.IGNORECASE)
_LONGEST_NUMBER = 64

# Kubernetes' own fields of these names hold text. kubectl would refuse `1.10` or `n` there, but other tools
# save them with no quotes, so they are read as written.
_TEXT_FIELDS = re.compile(
    r"metadata|(?:\w+L|l)abels|nodeSelector|(?:\w+N|n)ames?|namespaces?|(?:\w+Q|q)ueue"
    r"|key|values?|string|version|message|reason|args|command"
)

Scalar = str | int | float | bool | None


def holds_text(field: str) -> bool:
    return _TEXT_FIELDS.fullmatch(field) is not None


def in_text_field(word: str) -> Scalar:
    """Only nulls, `true`, `false` and plain integers have a type."""
    return int(word) if _DECIMAL.fullmatch(word) else _JSON_WORDS.get(word, word)


def as_kubectl_reads(word: str) -> Scalar:
    """kubectl follows YAML 1.1, but for times, and hands a whole number on as an integer."""
    if word[:1] not in "+-.0123456789" or not 0 < len(word) <= _LONGEST_NUMBER:
        return _OTHER_WORDS.get(word, _JSON_WORDS.get(word, word))
    digits = word.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    return word
