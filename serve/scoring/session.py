"""Opening an ONNX file in onnxruntime, on the CPU or on CUDA."""

import contextlib
import io
import json
import re
from typing import Any

import onnxruntime

from growboost.models import InputError
from growboost.models.graph.files import is_damaged, is_onnx_file, is_trainer_file
from growboost.models.graph.metadata import METADATA_KEY, METADATA_VERSION

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


def open_on_cpu(content: bytes, name: str) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """Return the session and the file's metadata. `name` stands for the file in messages."""
    if is_trainer_file(content):
        raise InputError(f"{name} is not an ONNX file; make one with `growboost export {name} -o model.onnx`.")
    if content and not is_onnx_file(content):
        raise InputError(f"{name} is not a model file; name the file from `growboost export`, before any table.")
    if is_damaged(content):
        raise InputError(f"{name} is damaged, or was changed after export; copy it again, or export again.")
    try:
        session = open_session(content, [CPU])
        metadata = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        newer = metadata["version"] > METADATA_VERSION
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise InputError(
            f"{name} is damaged or is not from `growboost export`; copy it again, or export again."
        ) from error
    if newer:
        raise InputError(f"{name} was exported by a newer growboost; upgrade growboost.")
    return session, metadata


def cuda_is_installed() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def open_on_cuda(content: bytes) -> onnxruntime.InferenceSession:
    """Return a session that runs on the GPU, or raise with the cause. It never falls back to the CPU."""
    if not cuda_is_installed():
        raise InputError(_why_cuda_is_missing())
    printed = io.StringIO()
    try:
        # onnxruntime prints its failures, and stdout may be carrying scores.
        with contextlib.redirect_stdout(printed):
            onnxruntime.preload_dlls()
            session = open_session(content, [(CUDA, {"use_tf32": "0"}), CPU])
        if CUDA in session.get_providers():
            return session
        cause = summarise(printed.getvalue()) or "onnxruntime could not load its CUDA libraries"
    except Exception as error:
        cause = summarise(error)
    raise InputError(
        f"CUDA did not start ({cause}); check the GPU and its driver with nvidia-smi and "
        "install growboost[gpu], which brings the CUDA libraries, or use the device cpu."
    )


def summarise(failure: Exception | str) -> str:
    """One line for a message. onnxruntime's reports begin with C++ signatures and end with the cause."""
    line = " ".join(str(failure).split())
    cause = re.search(r"CU[A-Z]+ failure[^;]*|Failed to (allocate|load).*", line)
    return (cause[0] if cause else line)[:300].strip()


def open_session(content: bytes, providers: list[Any], *, shares_memory: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # With no pool of its own a session is idle between calls. Threads come from running chunks side by side.
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = shares_memory
    options.log_severity_level = 4  # Every failure is raised, and nodes left on the CPU are no cause for a warning.
    session = onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)
    session.disable_fallback()  # Older releases ignore the argument.
    return session


def _why_cuda_is_missing() -> str:
    from importlib import metadata

    if any(metadata.distributions(name="onnxruntime-gpu")):
        return (
            "onnxruntime and onnxruntime-gpu are both installed, and the first has overwritten the second's CUDA "
            "support; uninstall both, then install growboost[gpu]."
        )
    return (
        "This onnxruntime has no CUDA support; uninstall onnxruntime and install growboost[gpu], or use the device cpu."
    )
