"""Keeping a record of many arrays in compiled form, so that a call pays nothing for each of them."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.experimental import structref
from numba.extending import intrinsic

from softgate.edge.compiling import driver


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    """It owns a record. Converting the record's arrays at each call would cost more than the cycle."""


structref.define_boxing(_HandleType, Handle)
structref.define_constructor(Handle, _HandleType, ["machine"])


@driver
def handle_of(machine: Any) -> Any:
    return Handle(machine)


def _address_of(_: Any, handle: Any) -> Any:
    """A pointer to a handle's record, good for as long as the handle is. A kernel reads it as `address[0]`.

    Reading `handle.machine` would count a reference to every array in it, at a quarter of the cycle's time.
    """
    pointer = types.CPointer(handle.field_dict["machine"])

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        meminfo = cgutils.create_struct_proxy(handle)(context, builder, value=arguments[0]).meminfo
        return builder.bitcast(context.nrt.meminfo_data(builder, meminfo), context.get_value_type(pointer))

    return pointer(handle), generate


address_of: Any = intrinsic(_address_of)
