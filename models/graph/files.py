"""A model file's bytes: which kind of file they are, and the checksum that ends an exported one."""

import os
import zlib
from pathlib import Path

from growboost.models import InputError, Model, load_model

MAX_BYTES = 2**31 - 1  # What one protobuf message can hold.
CHECKSUM_KEY = "growboost_crc32"
# Under this key, in hexadecimal, is a model that holds nothing but one more input. Protobuf merges messages that are
# joined end to end, so the file followed by it also takes (n_categorical, n_rows) int32 codes in place of strings.
CODES_KEY = "growboost_codes"
_CHECKSUM_LEAD = CHECKSUM_KEY.encode() + b"\x12\x08"  # In protobuf: the key, then a value of eight bytes.


def read_file(path: str | Path, n_bytes: int = MAX_BYTES) -> bytes:
    """Return a model file's first bytes; by default, as many as an ONNX file can have."""
    try:
        with open(path, "rb") as file:
            return file.read(min(n_bytes, os.fstat(file.fileno()).st_size))
    except FileNotFoundError:
        raise InputError(f"There is no model file at {path}; check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read the model {path} ({error.strerror}); name a readable model file.") from error


def is_trainer_file(content: bytes) -> bool:
    """Whether these first bytes are those of a `.growboost` file: safetensors has a length, then JSON."""
    return content[8:10] == b'{"'


def is_onnx_file(content: bytes) -> bool:
    """Whether these first bytes may be those of an ONNX file, whose first field is its IR version."""
    return content[:1] == b"\x08" and not is_trainer_file(content)


def load_trainer_file(path: str | Path) -> Model:
    """`load_model`, which does not call an exported file damaged."""
    if is_onnx_file(read_file(path, 10)):
        raise InputError(f"{path} is an ONNX file; pass the .growboost file that it was exported from.")
    return load_model(path)


def seal(content: bytes) -> bytes:
    """Fill in the checksum, which export leaves as the file's last eight bytes."""
    return content[:-8] + b"%08x" % zlib.crc32(memoryview(content)[:-8])


def is_damaged(content: bytes) -> bool:
    """Whether the file ends with a checksum that is not its own."""
    return content[:-8].endswith(_CHECKSUM_LEAD) and seal(content) != content
