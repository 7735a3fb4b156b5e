"""A GPU for a machine that has none: CPU tensors, Triton's interpreter, and CUDA graphs that really replay."""

import threading
import weakref
from contextlib import ExitStack, contextmanager

import pytest
import torch
from grownet_cases import kernels_and_device
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from growboost.train.grownet.backend import device
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop import ladder
from growboost.train.losses.ranking import Queries, RankingLoss

aten = torch.ops.aten
HOST_VISITS = (
    aten._local_scalar_dense.default,
    aten.nonzero.default,
    aten.masked_select.default,
    aten.lift_fresh.default,
)
PRODUCTS = (aten.mm, aten.bmm, aten.baddbmm)
LOOPS = ("look_up", "look_up_backward", "update")


class Address:
    """Where a tensor lay. Like a real graph, it does not keep that memory from being freed."""

    def __init__(self, tensor):
        self.storage, self.dtype = weakref.ref(tensor.untyped_storage()), tensor.dtype
        self.layout = tensor.storage_offset(), tensor.size(), tensor.stride()

    def tensor(self):
        assert self.storage() is not None, "The graph reads memory that has been freed."
        return torch.empty(0, dtype=self.dtype).set_(self.storage(), *self.layout)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Graph(TorchDispatchMode):
    """A capture notes each operation and writes to no tensor. A replay runs the notes, and no more of the step."""

    def __init__(self, rig):
        super().__init__()
        self.rig, self.calls, self.pool = rig, [], []

    def capture_begin(self, capture_error_mode):
        assert self.rig.capturing is None
        self.is_spoiled = self.rig.n_captures in self.rig.failing_captures
        self.rig.capturing, self.rig.n_captures = self, self.rig.n_captures + 1
        self.rig.pools.append(self)
        self.rig.most_pools = max(self.rig.most_pools, len(self.rig.pools))
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        self.rig.capturing = None
        if self.is_spoiled:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_random, is_collective = torch.Tag.nondeterministic_seeded in function.tags, function.namespace == "c10d"
        if self.is_spoiled or function in HOST_VISITS or is_random or is_collective:
            self.is_spoiled = True
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing\n{function}")
        if function._schema.is_mutable and torch.Tag.inplace_view not in function.tags:
            self.note(function, args, kwargs)
            return kwargs.get("out", args[0])
        result = function(*args, **kwargs)
        given = {id(tensor.untyped_storage()) for tensor in tensors_in((args, kwargs))}
        if made := [tensor for tensor in tensors_in(result) if id(tensor.untyped_storage()) not in given]:
            self.pool += [tensor.untyped_storage() for tensor in made]
            if "empty" not in function.__name__:
                self.note(function, args, kwargs, made)
        return result

    def note(self, function, args, kwargs, results=()):
        self.calls.append((function, tree_map_only(torch.Tensor, Address, (args, kwargs, results))))

    def replay(self):
        self.rig.n_replays += 1
        for storage in self.pool:
            storage.fill_(255)  # NaN, for whatever is read before it is written.
        for function, call in self.calls:
            args, kwargs, results = tree_map_only(Address, Address.tensor, call)
            for place, values in zip(results, tensors_in(function(*args, **kwargs)), strict=False):
                place.copy_(values)

    def reset(self):
        self.calls = self.pool = None


class Products(TorchDispatchMode):
    """Passes both factors of each matrix product through `alter`."""

    def __init__(self, alter):
        super().__init__()
        self.alter = alter

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket in PRODUCTS:
            args = (*args[:-2], *map(self.alter, args[-2:]))
        return function(*args, **kwargs or {})


def as_tf32(values):
    """Drop all but ten bits of the fraction, with no rounding, as Triton's products do."""
    return (values.detach().view(torch.int32) & -(1 << 13)).view(torch.float32)


class Rig:
    """Patches `torch.cuda` so that every fit finds this GPU. The interpreter is slow, so by default it runs only the
    chain's kernels, and their plain twins stand in for the rest.

    modes:            dispatch modes that are in force on the GPU alone
    failing_captures: the numbers of the captures that fail, counted from 0
    pools:            the graphs whose memory has not gone back to the driver
    """

    def __init__(self, monkeypatch, interpret_all=False):
        if torch.cuda.is_available():
            pytest.skip("A real GPU runs the kernels, so the interpreter is off.")
        self.monkeypatch, self.kernels = monkeypatch, kernels_and_device("cuda")[0]
        self.modes, self.failing_captures, self.capability = [], (), (9, 0)
        self.capturing, self.pools = None, []
        self.n_captures = self.n_replays = self.n_streams = self.most_pools = 0
        for name in (*LOOPS, "chain_forward", "chain_backward"):
            self.set_kernel(name, getattr(plain if name in LOOPS and not interpret_all else self.kernels, name))
        cuda = {
            "is_available": lambda: True,
            "get_device_name": lambda device=None: "Rig",
            "get_device_capability": lambda: self.capability,
            "CUDAGraph": lambda: Graph(self),
            "Stream": self.new_stream,
            "stream": self.on_stream,
            "empty_cache": self.empty_cache,
        }
        for name, stand_in in cuda.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(ladder, "open_gpu", lambda: device.HOST)
        monkeypatch.setattr(ladder, "_verdicts", {})
        monkeypatch.setattr(device, "_thread", threading.local())
        monkeypatch.setattr(RankingLoss, "queries", lambda loss, y: Queries(y, loss.longest_query))

    def set_kernel(self, name, kernel):
        def launch(*arguments):
            if self.capturing:
                self.capturing.note(kernel, arguments, {})
            else:
                kernel(*arguments)

        self.monkeypatch.setattr(self.kernels, name, launch)

    def new_stream(self, device):
        self.n_streams += 1

    @contextmanager
    def on_stream(self, stream):
        with ExitStack() as stack:
            for mode in self.modes:
                stack.enter_context(mode)
            yield

    def empty_cache(self):
        assert self.capturing is None
        self.pools = [graph for graph in self.pools if graph.pool is not None]
