"""Send each case of a JSON file to its server with tritonclient and kserve, and print the flattened outputs."""

import asyncio
import json
import sys
from pathlib import Path

import kserve
import numpy as np
import tritonclient.http as triton

DATATYPES = {"float64": ("FP64", np.float64), "float32": ("FP32", np.float32), "string": ("BYTES", object)}


def fill(input_class, case, **mode):
    inputs = []
    for tensor in case["inputs"]:
        datatype, dtype = DATATYPES[tensor["type"]]
        inputs.append(input_class(tensor["name"], tensor["shape"], datatype))
        inputs[-1].set_data_from_numpy(np.array(tensor["data"], dtype).reshape(tensor["shape"]), **mode)
    return inputs


def plain(array):
    return [value.decode() if isinstance(value, bytes) else value for value in array.ravel().tolist()]


def with_triton(case, **mode):
    with triton.InferenceServerClient(f"127.0.0.1:{case['port']}") as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("model", "1")
        assert not client.is_model_ready("other")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        names = [output["name"] for output in client.get_model_metadata("model")["outputs"]]
        outputs = [triton.InferRequestedOutput(name, **mode) for name in names] if mode else None
        result = client.infer("model", fill(triton.InferInput, case, **mode), outputs=outputs)
        assert all(("data" in result.get_output(name)) == bool(mode) for name in names)
        return {name: plain(result.as_numpy(name)) for name in names}


async def with_kserve(case, **mode):
    url = f"http://127.0.0.1:{case['port']}"
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(url) and await client.is_server_ready(url)
        assert await client.is_model_ready(url, "model")
        request = kserve.InferRequest("model", fill(kserve.InferInput, case, **mode), request_id="seven")
        result = await client.infer(url, request, "model")
        assert result.id == "seven"
        return {output.name: plain(output.as_numpy()) for output in result.outputs}


cases = json.loads(Path(sys.argv[1]).read_text())
results = {}
for label, mode in {"defaults": {}, "json": {"binary_data": False}}.items():
    results[f"tritonclient {label}"] = [with_triton(case, **mode) for case in cases]
    results[f"kserve {label}"] = [asyncio.run(with_kserve(case, **mode)) for case in cases]
print(json.dumps(results))
