"""Protobuf schemas, from what a registry serves: descriptors in base64, or .proto text."""

import re
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from monitor.decode.formats.registry import is_descriptor

# Registries take google/ and confluent/ imports as known, and do not serve them. Of Confluent's,
# only the types that a field can have matter here, and the options that .proto text may name.
_CONFLUENT_TYPES = """
name: "confluent/" package: "confluent.type" syntax: "proto3"
message_type {
  name: "Decimal"
  field { name: "value" number: 1 type: TYPE_BYTES label: LABEL_OPTIONAL }
  field { name: "scale" number: 3 type: TYPE_INT32 label: LABEL_OPTIONAL }
}
message_type { name: "Variant" }
"""
_CONFLUENT_OPTIONS = """
package: "confluent" syntax: "proto3" dependency: "google/protobuf/descriptor.proto"
message_type {
  name: "Meta"
  field { name: "doc" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "params" number: 2 type_name: ".confluent.Param" label: LABEL_REPEATED }
  field { name: "tags" number: 3 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "rules" number: 4 type_name: ".confluent.Rule" label: LABEL_REPEATED }
}
message_type {
  name: "Rule"
  field { name: "name" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "doc" number: 2 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "expr" number: 3 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "sql" number: 4 type: TYPE_STRING label: LABEL_OPTIONAL }
}
message_type {
  name: "Param"
  field { name: "key" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "value" number: 2 type: TYPE_STRING label: LABEL_OPTIONAL }
}
""" + "".join(
    f"""extension {{ name: "{part}_meta" number: 1088 type_name: ".confluent.Meta"
    extendee: ".google.protobuf.{part.title().replace("_", "")}Options" label: LABEL_OPTIONAL }}"""
    for part in ("file", "message", "field", "enum", "enum_value")
)
_ROOT = "(the message's schema)"
_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.S
)
_IMPORT = re.compile(r"""\bimport\s*(?:public|weak)?\s*["']([^"'\n]+)["']\s*;""")
_COMPILE_SECONDS = 30


def load(text: str, imports: dict[str, str]) -> tuple[FileDescriptorProto, DescriptorPool]:
    """A pool for each schema, since its versions declare the same names."""
    served, pool = imports | {_ROOT: text}, DescriptorPool()
    files: dict[str, FileDescriptorProto] = {}

    def add(name: str) -> None:
        if name not in files:
            file = files[name] = _built_in(name) or read(name)
            file.name = name
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    def read(name: str) -> FileDescriptorProto:
        if name not in served:
            raise ValueError(f"it imports {name} without a reference to it")
        source = served[name]
        if is_descriptor(source):
            return FileDescriptorProto.FromString(b64decode(source))
        for dependency in _IMPORT.findall(_COMMENT.sub(r"\1", source)):
            add(dependency)
        return _compiled(source, files.values())

    add(_ROOT)
    return files[_ROOT], pool


def _compiled(source: str, known: Iterable[FileDescriptorProto]) -> FileDescriptorProto:
    """Imports go to protoc as descriptors, so that no name from a registry becomes a path."""
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=in", "-oout"]
    with TemporaryDirectory(prefix="auc-monitor-") as scratch:
        Path(scratch, "in").write_bytes(FileDescriptorSet(file=known).SerializeToString())
        Path(scratch, "(schema)").write_bytes(source.encode())
        done = subprocess.run(
            [*command, "(schema)"], cwd=scratch, capture_output=True, timeout=_COMPILE_SECONDS
        )
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace").strip())
        return FileDescriptorSet.FromString(Path(scratch, "out").read_bytes()).file[0]


def _built_in(name: str) -> FileDescriptorProto | None:
    if name == "confluent/":
        return text_format.Parse(_CONFLUENT_TYPES, FileDescriptorProto())
    if name == "confluent/meta.proto":
        return text_format.Parse(_CONFLUENT_OPTIONS, FileDescriptorProto())
    if name.startswith("confluent/"):
        return FileDescriptorProto(dependency=["confluent/"], public_dependency=[0])
    directory, _, file = name.removesuffix(".proto").rpartition("/")
    if directory in ("google/protobuf", "google/type") and file.isidentifier():
        module = import_module(f"{directory.replace('/', '.')}.{file}_pb2")
        return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    return None
