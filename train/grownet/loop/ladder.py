"""Choosing the highest rung that proves itself in every process, and saying why the ones above it were left."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import torch

from growboost.models import InputError
from growboost.models.checks import gist
from growboost.train.core.run import Listener
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.backend.device import GPU_RUNGS, Backend, Rung, has_gpu, open_gpu
from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.kernels.limits import MAX_LAYERS, max_width
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.proof import prove

# Under `auto`, a fit with fewer multiply-adds stays on the CPU. The default one on 25,000 rows has about this many.
SMALL_WORK = 3e10

_DOCTOR = "`growboost doctor` names the cure"

_verdicts: dict[Hashable, "Fault | None"] = {}  # By shapes, since one run may hold many fits that are alike.


@dataclass(frozen=True)
class Fault:
    """Why something failed, without the error itself, whose traceback would keep the GPU's memory.

    `kind` tells a lack of memory, and of a module, from all other errors.
    """

    cause: str
    kind: type[Exception]

    @classmethod
    def of(cls, error: Exception) -> "Fault":
        if isinstance(error, torch.OutOfMemoryError):
            return cls("the GPU ran out of memory", torch.OutOfMemoryError)
        # Triton's compilation errors begin with the kernel's source, and are raised from their cause.
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = gist(getattr(error, "error_message", None) or error)
        return cls(cause, ImportError if isinstance(error, ImportError) else Exception)


def choose_backend(device: str, blueprint: Blueprint, listener: Listener) -> Backend:
    """Return where to train, for the parameter `device`. Every process of a job gets the same rung."""
    backend = Backend()
    if device == "cuda" or (device == "auto" and any(distributed.all_gather(has_gpu()))):
        if device == "auto" and blueprint.work() < SMALL_WORK:
            listener.once("This fit is small, so it stays on the CPU, which ends it sooner than a GPU starts.")
        elif isinstance(outcome := _descend(blueprint, listener), Backend):
            backend = outcome
        elif device == "cuda":
            raise _refusal(outcome)
        else:
            listener.once(f"Training passes over the GPU: {outcome.cause}; {_DOCTOR}.", warn=True)
    n_processes = distributed.n_processes()
    in_processes = f", in each of {n_processes} processes" if n_processes > 1 else ""
    listener.once(f"Training GrowNet on {backend.describe()}{in_processes}.")
    return backend


def require_gpu() -> None:
    if fault := gpu_fault():
        raise _refusal(fault)


def gpu_fault() -> Fault | None:
    """Start the GPU, and return why some process cannot, if so."""
    return _agreed(_attempt(open_gpu))


def gpu_backends() -> list[Backend]:
    """Return every rung on the GPU, which must have started, from the highest down."""
    device, width = open_gpu(), min(distributed.all_gather(max_width()))
    return [Backend(rung, device, width) for rung in GPU_RUNGS]


def rung_fault(backend: Backend, blueprint: Blueprint) -> Fault | None:
    """Return why some process fails this rung's proof, if so. Only a lack of memory is put to the proof again."""
    shapes = blueprint.shapes_on(backend)
    if shapes in _verdicts:
        return _agreed(_verdicts[shapes])
    with distributed.alone():
        fault = _attempt(lambda: prove(backend, blueprint))
    if fault is None or fault.kind is not torch.OutOfMemoryError:
        _verdicts[shapes] = fault
    return _agreed(fault)


def recorder_for(backend: Backend, listener: Listener) -> Recorder | None:
    def step_down(error: Exception) -> None:
        message = f"A CUDA graph failed, so training goes on eagerly, which is slower: {Fault.of(error).cause}."
        listener.once(message, warn=True)

    return Recorder(step_down) if backend.rung.replays else None


def _descend(blueprint: Blueprint, listener: Listener) -> Backend | Fault:
    """Return the first rung that holds, or else why none does."""
    if fault := gpu_fault():
        return fault
    left: dict[Fault, Rung] = {}  # Each cause, and the highest rung that it cost.
    for backend in gpu_backends():
        if backend.rung.replays and blueprint.loss.on_host:
            continue
        if (fault := rung_fault(backend, blueprint)) is None:
            if left:
                causes = " and ".join(f"{rung.name} ({fault.cause})" for fault, rung in left.items())
                listener.once(f"Training is slower, as it had to give up {causes}; {_DOCTOR}.", warn=True)
            for limit in _limits(backend, blueprint):
                listener.once(limit)
            return backend
        left.setdefault(fault, backend.rung)
    return Fault(", then ".join(fault.cause for fault in left), [*left][-1].kind)


def _limits(backend: Backend, blueprint: Blueprint) -> Iterator[str]:
    """Yield what this fit asks for that the highest rung cannot do."""
    if blueprint.loss.on_host:
        yield "Your own loss runs on the CPU, so no CUDA graph can hold a step."
    if backend.rung.is_fused:
        recipe = blueprint.recipe_on(backend)
        if recipe.d_hidden < blueprint.recipe.d_hidden:
            yield f"Learners have {recipe.d_hidden} units, the most that this GPU's fused kernels serve."
        if recipe.batch_norm or not backend.kernels.serves(recipe.d_hidden, recipe.n_layers):
            yield (
                f"The learners' layers run in plain PyTorch, since this GPU's fused kernels serve up to {MAX_LAYERS} "
                f"layers of {backend.max_width} units, without batch norm."
            )


def _attempt(job: Callable[[], object]) -> Fault | None:
    try:
        job()
    except Exception as error:  # Neither CUDA nor Triton has one class of error.
        return Fault.of(error)
    return None


def _agreed(own: Fault | None) -> Fault | None:
    """Return the first process's fault among those that have one."""
    faults = distributed.all_gather(own)
    for rank, fault in enumerate(faults):
        if fault:
            return fault if all(faults) else Fault(f"in process {rank}, {fault.cause}", fault.kind)
    return None


def _refusal(fault: Fault) -> InputError:
    cure = "lower batch_size, n_bags or d_hidden" if fault.kind is torch.OutOfMemoryError else "run `growboost doctor`"
    return InputError(f"Cannot train on cuda: {fault.cause}; use the device cpu, or {cure}.")
