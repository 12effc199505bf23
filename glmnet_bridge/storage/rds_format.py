"""R's serialisation format, through `rdata`, with the few kinds of object that it lacks."""

import bz2
import gzip
import lzma
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import build_r_list, build_r_object
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject
from rdata.parser import RObjectType as Kind
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR
from rdata.unparser._unparser import pack_r_object_info
from rdata.unparser._xdr import UnparserXDR

MOST_BYTES = 2 * 10**9
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open, b"X\n": open}
# The unbound value and the base namespace, which the functions of a family object refer to.
_UNKNOWN_TO_RDATA = (252, 247)
_S4_BIT = 1 << 4


@dataclass(frozen=True)
class Node:
    """An object read from a file. Only what is asked for is converted, and no R code is ever run."""

    item: RObject

    @classmethod
    def of(cls, item: RObject) -> "Node":
        return cls(item.referenced_object or item)

    @property
    def attributes(self) -> dict[str, "Node"]:
        return dict(_tagged(self.item.attributes))

    @property
    def classes(self) -> list[str]:
        return self.attributes["class"].texts if "class" in self.attributes else []

    @property
    def elements(self) -> list["Node"]:
        return [Node.of(item) for item in self.item.value] if self.item.info.type == Kind.VEC else []

    @property
    def fields(self) -> dict[str, "Node"]:
        """A list's named elements, a call's named arguments, or the variables that a function encloses."""
        if self.item.info.type == Kind.LANG:
            return dict(_tagged(self.item))
        if self.item.info.type == Kind.CLO and self.item.tag:
            scope = Node.of(self.item.tag).item.value
            chains = [scope.frame, *(scope.hash_table.value or ())] if scope else []
            return {name: node for chain in chains for name, node in _tagged(chain)}
        names = self.attributes["names"].texts if "names" in self.attributes else []
        return dict(zip(names, self.elements, strict=False))

    @property
    def numbers(self) -> np.ndarray:
        """Flat, in R's column order; empty if the object holds no numbers."""
        if self.item.info.type == Kind.PROM:
            return Node.of(self.item.value[0]).numbers
        return np.asarray(self.item.value if isinstance(self.item.value, np.ndarray) else [])

    @property
    def texts(self) -> list[str]:
        items = self.item.value if self.item.info.type == Kind.STR else []
        return [_text(item) for item in items]


def read_object(path: Path) -> Node:
    with path.open("rb") as file:
        opener = _OPENERS.get(file.read(2), open)
    with opener(path, "rb") as file:
        if file.read(2) != b"X\n":
            raise ValueError("it is not in the binary format of R's saveRDS")
        content = b"".join(_within_limit(file))
    parser = _Parser(memoryview(content), expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
    return Node.of(parser.parse_all().object)


def write_object(item: RObject, path: Path) -> None:
    with gzip.open(path, "wb", compresslevel=6) as file:
        _Unparser(file).unparse_r_data(replace(convert_python_to_r_data(None), object=item))


def to_r(value: Any, **attributes: Any) -> RObject:
    """Dicts and lists become lists, and tuples of text character vectors. `class_` is R's `class`."""
    if isinstance(value, RObject):
        return value
    if isinstance(value, dict):
        return to_r(list(value.values()), names=tuple(value), **attributes)
    if isinstance(value, list):
        return _build(Kind.VEC, [to_r(item) for item in value], attributes)
    array = np.array(value, dtype=object) if isinstance(value, tuple) else value
    if np.ndim(array) > 1:
        array, attributes = array.ravel(order="F"), {"dim": np.array(array.shape), **attributes}
    plain = convert_python_to_r_object(array)
    return _build(plain.info.type, plain.value, attributes)


def s4_object(name: str, package: str, **slots: Any) -> RObject:
    return _build(Kind.S4, None, {**slots, "class_": to_r(name, package=package)}, _S4_BIT)


def symbol(name: str) -> RObject:
    return build_r_object(Kind.SYM, value=convert_python_to_r_object(name.encode()))


def call(function: str | RObject, *arguments: Any, **named: Any) -> RObject:
    """An unevaluated call. It is built as a tree, so no text is ever parsed as R."""
    items: list[Any] = [*map(to_r, arguments), *((symbol(name), to_r(item)) for name, item in named.items())]
    head = symbol(function) if isinstance(function, str) else function
    return build_r_object(Kind.LANG, value=(head, build_r_list(items)))


def closure(argument: str, body: RObject) -> RObject:
    """A function of one argument, in R's base environment."""
    formals = build_r_list([(symbol(argument), build_r_object(Kind.MISSINGARG))])
    return build_r_object(Kind.CLO, value=(formals, body), tag=build_r_object(Kind.BASEENV))


def _build(kind: Kind, value: Any, attributes: dict[str, Any], flags: int = 0) -> RObject:
    pairs = [(symbol(name.rstrip("_")), to_r(item)) for name, item in attributes.items()]
    listed = build_r_list(pairs) if pairs else None
    return build_r_object(kind, value=value, is_object="class_" in attributes, attributes=listed, gp=flags)


def _text(item: RObject) -> str:
    encoding = "latin-1" if item.info.gp & CharFlags.LATIN1 else "utf-8"
    return "NA" if item.value is None else item.value.decode(encoding, errors="replace")


def _tagged(chain: RObject | None) -> Iterator[tuple[str, Node]]:
    while chain is not None and chain.info.type in (Kind.LIST, Kind.LANG):
        if chain.tag is not None:
            yield _text(Node.of(chain.tag).item.value), Node.of(chain.value[0])
        chain = chain.value[1]


def _within_limit(file: Any) -> Iterator[bytes]:
    while block := file.read(1 << 24):
        if file.tell() > MOST_BYTES:
            raise ValueError(f"it holds more than the limit of {MOST_BYTES:,} bytes")
        yield block


class _Parser(ParserXDR):
    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if info_int is None or Kind(info_int) not in BYTECODE_SPECIAL_SET:
            if self.parse_int() in _UNKNOWN_TO_RDATA:
                return build_r_object(Kind.NILVALUE)
            self.file.seek(-4, 1)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


class _Unparser(UnparserXDR):
    def unparse_r_object(self, obj: RObject) -> None:
        if obj.info.type in (Kind.S4, Kind.CLO, Kind.BASEENV, Kind.MISSINGARG):
            self.unparse_int(pack_r_object_info(obj.info))
            for part in filter(None, (obj.attributes, obj.tag, *(obj.value or ()))):
                self.unparse_r_object(part)
        else:
            super().unparse_r_object(obj)
