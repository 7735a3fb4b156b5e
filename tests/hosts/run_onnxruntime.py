"""Score each case of a JSON file with plain onnxruntime, and print its version and the flattened outputs."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

results = []
for case in json.loads(Path(sys.argv[1]).read_text()):
    session = onnxruntime.InferenceSession(case["path"], providers=["CPUExecutionProvider"])
    feed = {
        tensor["name"]: np.array(tensor["data"], tensor["type"].replace("string", "object")).reshape(tensor["shape"])
        for tensor in case["inputs"]
    }
    outputs = zip(session.get_outputs(), session.run(None, feed), strict=True)
    results.append({output.name: array.ravel().tolist() for output, array in outputs})
print(json.dumps({"version": onnxruntime.__version__, "results": results}))
