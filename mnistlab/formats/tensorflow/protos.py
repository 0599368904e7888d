"""The few protobuf messages of TensorFlow that its data files use, declared without TensorFlow."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is (number, type); a type in a list is repeated. On the wire a map is a list of pairs, an
# enum is an integer and a string is bytes. Fields that are not listed are skipped.
_SCHEMA: dict[str, dict[str, tuple[int, Any]]] = {
    "Snapshot": {
        "run_id": (2, "bytes"),
        "version": (4, "int64"),
        "dtypes": (5, ["int32"]),
        "elements": (6, "int64"),
        "finalized": (1000, "bool"),
    },
    "Dimension": {"size": (1, "int64")},
    "Shape": {"dimensions": (2, ["Dimension"])},
    "Tensor": {"dtype": (1, "int32"), "shape": (2, "Shape"), "content": (4, "bytes")},
    "TensorSpec": {"shape": (2, "Shape"), "dtype": (3, "int32")},
    "Structure": {
        "tensor": (33, "TensorSpec"),
        "list": (51, "Items"),
        "tuple": (52, "Items"),
        "dict": (53, "Dict"),
        "named_tuple": (54, "NamedTuple"),
    },
    "Items": {"items": (1, ["Structure"])},
    "Pair": {"key": (1, "bytes"), "value": (2, "Structure")},
    "Dict": {"pairs": (1, ["Pair"])},
    "NamedTuple": {"pairs": (2, ["Pair"])},
    "Example": {"features": (1, "Features")},
    "Features": {"pairs": (1, ["NamedFeature"])},
    "NamedFeature": {"key": (1, "bytes"), "value": (2, "Feature")},
    "Feature": {"strings": (1, "Strings"), "floats": (2, "Floats"), "integers": (3, "Integers")},
    "Strings": {"values": (1, ["bytes"])},
    "Floats": {"values": (1, ["float"])},
    "Integers": {"values": (1, ["int64"])},
}


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="mnistlab.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for title, (number, kind) in fields.items():
            label, kind = ("LABEL_REPEATED", kind[0]) if isinstance(kind, list) else ("LABEL_OPTIONAL", kind)
            typed = {"type_name": f".{kind}"} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=title, number=number, label=label, **typed)
    # A pool of our own cannot clash with TensorFlow's in the same process.
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


Snapshot, Structure, Tensor, Example = map(
    _classes().__getitem__, ("Snapshot", "Structure", "Tensor", "Example")
)
