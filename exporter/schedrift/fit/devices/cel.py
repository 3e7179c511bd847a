"""Evaluates CEL as Kubernetes does for devices. The library is large, so it is loaded at the first use."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

from schedrift.fit.devices import cel_syntax
from schedrift.model import devices
from schedrift.model.resources import parse_quantity

# The library takes no types of ours, so a quantity or a version is bytes in one canonical form.
_QUANTITY, _VERSION = b"quantity ", b"version "
_NUMBER = r"(0|[1-9]\d*)"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
_AMOUNT = re.compile(rb"quantity (-?\d{1,31}(?:/[1-9]\d{0,19})?)")
_STRINGS = re.compile(r"""['"]([\w.-]+)['"]""")


class CelError(Exception):
    """The expression fails, or uses what the library lacks."""


class Program:
    def __init__(self, expression: str) -> None:
        self._expression = expression

    def matches(self, driver: str, cells: Mapping[str, str]) -> bool:
        """`cells` are one device's, by the keys of its slice."""
        parts: dict[str, dict[str, dict[str, object]]] = {"attributes": {}, "capacity": {}}
        for key, cell in cells.items():
            part, domain, name = key.split("/", 2)
            parts[part].setdefault(domain, {})[name] = _value(cell)
        if not isinstance(result := self._evaluated({"driver": driver, **parts}), bool):
            # To Kubernetes, a domain that the device lacks is an empty map.
            parts = {part: self._empty_domains | domains for part, domains in parts.items()}
            result = self._evaluated({"driver": driver, **parts})
        if not isinstance(result, bool):
            raise CelError(_first_line(result))
        return result

    def _evaluated(self, device: Mapping[str, object]) -> object:
        if isinstance(self._compiled, str):
            raise CelError(self._compiled)
        with _as_cel_errors():
            return self._compiled.eval(data={"device": device}).value()

    @cached_property
    def _compiled(self) -> Any:
        """A string says why it does not compile."""
        try:
            return _environment().compile(self._expression)
        except RuntimeError as error:
            return _first_line(error)

    @cached_property
    def _empty_domains(self) -> dict[str, dict[str, object]]:
        return {domain: {} for domain in possible_domains(self._expression)}


def possible_domains(expression: str) -> set[str]:
    return set(_STRINGS.findall(expression))


def parsed(expression: str) -> cel_syntax.Node:
    """Its types are not checked, since that alone can take long."""
    with _as_cel_errors():
        return cel_syntax.tree(_environment().compile(expression, disable_check=True).serialize())


@contextmanager
def _as_cel_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, TypeError, OverflowError) as error:
        raise CelError(_first_line(error)) from None


def _value(cell: str) -> object:
    readers: dict[str, Callable[[str], object]] = {
        devices.STRING: str,
        devices.INTEGER: int,
        devices.BOOLEAN: "True".__eq__,
        devices.VERSION: _version,
        devices.QUANTITY: _quantity,
    }
    try:
        return readers[cell[0]](cell[1:])
    except (KeyError, ValueError, OverflowError):
        raise CelError("the device has an attribute of an unknown form") from None


def _first_line(error: object) -> str:
    return re.sub(r"^(?:[A-Z_]+: )+(?:<input>:[\d:]+ )?", "", str(error)).partition("\n")[0][:200]


def _quantity(text: str) -> bytes:
    if text != text.strip():
        raise ValueError(f"{text[:40]!r} is not a quantity")
    return _of_amount(parse_quantity(text))


def _of_amount(amount: Fraction) -> bytes:
    if not _AMOUNT.fullmatch(value := _QUANTITY + str(amount).encode()):
        raise OverflowError("the quantity has too many digits")
    return value


def _amount(value: bytes | int) -> Fraction:
    if isinstance(value, int):
        return Fraction(value)
    if not (found := _AMOUNT.fullmatch(value)):
        raise ValueError("a quantity was expected")
    return Fraction(found[1].decode())


def _integer(value: bytes) -> int:
    if (amount := _amount(value)).denominator != 1:
        raise ValueError("the quantity is not an integer")
    return amount.numerator


def _version(text: str) -> bytes:
    if not _SEMVER.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a version")
    return _VERSION + text.partition("+")[0].encode()


def _precedence(value: bytes) -> tuple[Any, ...]:
    if not (found := value.startswith(_VERSION) and _SEMVER.fullmatch(value.removeprefix(_VERSION).decode())):
        raise ValueError("a version was expected")
    *numbers, early = found.groups("")
    labels = [(0, int(part)) if part.isdigit() else (1, part) for part in early.split(".")]
    return *map(int, numbers), not early, labels


def _compare(left: bytes, right: bytes) -> int:
    key: Callable[[bytes], Any] = _amount if left.startswith(_QUANTITY) else _precedence
    return int(key(left) > key(right)) - int(key(left) < key(right))


def _is_read_by(read: Callable[[str], bytes]) -> Callable[[str], bool]:
    def is_read(text: str) -> bool:
        try:
            return bool(read(text))
        except ValueError:
            return False

    return is_read


_ARITHMETIC = "BYTES BYTES BYTES, BYTES BYTES INT"
# Each overload has the types of its result and its arguments. A first argument of bytes makes a method.
FUNCTIONS: Mapping[str, tuple[str, Callable[..., object]]] = {
    "quantity": ("BYTES STRING", _quantity),
    "isQuantity": ("BOOL STRING", _is_read_by(_quantity)),
    "semver": ("BYTES STRING", _version),
    "isSemver": ("BOOL STRING", _is_read_by(_version)),
    "compareTo": ("INT BYTES BYTES", _compare),
    "isGreaterThan": ("BOOL BYTES BYTES", lambda left, right: _compare(left, right) > 0),
    "isLessThan": ("BOOL BYTES BYTES", lambda left, right: _compare(left, right) < 0),
    "add": (_ARITHMETIC, lambda left, right: _of_amount(_amount(left) + _amount(right))),
    "sub": (_ARITHMETIC, lambda left, right: _of_amount(_amount(left) - _amount(right))),
    "asInteger": ("INT BYTES", _integer),
    "asApproximateFloat": ("DOUBLE BYTES", lambda value: float(_amount(value))),
    "major": ("INT BYTES", lambda value: _precedence(value)[0]),
    "minor": ("INT BYTES", lambda value: _precedence(value)[1]),
    "patch": ("INT BYTES", lambda value: _precedence(value)[2]),
}


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    def overload(name: str, signature: str, function: Callable[..., object]) -> cel.Overload:
        result, *arguments = (getattr(cel.Type, name) for name in signature.split())
        is_method = arguments[0] == cel.Type.BYTES
        return cel.Overload(f"{name} {signature}", result, arguments, is_method, function)

    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[
            cel.FunctionDecl(
                name, [overload(name, signature, function) for signature in signatures.split(", ")]
            )
            for name, (signatures, function) in FUNCTIONS.items()
        ],
    )
