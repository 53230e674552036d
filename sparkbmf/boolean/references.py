"""Passing a named tuple of arrays between kernels by address.

numba passes a tuple as all of its members, and an array as seven or more numbers. For a tuple of
thirty arrays, those copies would be most of the search's compile time and of a small move's work.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    def member(self, name: str) -> Any:
        kind = self.target.types[self.target.fields.index(name)]
        return _Reference(kind) if isinstance(kind, types.NamedTuple) else kind


@register_model(_Reference)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return kind.member(name)


@lower_getattr_generic(_Reference)
def _read_member(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    member = cgutils.gep_inbounds(builder, address, 0, kind.target.fields.index(name))
    if isinstance(kind.member(name), _Reference):
        return member
    value = builder.load(member)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # tuples never change
    return value


@intrinsic
def by_address(context: Any, record: Any) -> Any:
    """Reads like `record`, until the calling kernel returns. For lean and inner kernels only."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = cgutils.alloca_once_value(builder, args[0])
        # An empty instruction that the reads depend on, so that none moves ahead of this write.
        same = ir.FunctionType(address.type, [address.type])
        return builder.asm(same, "", "=r,0,~{memory}", [address], side_effect=True)

    return _Reference(record)(record), build
