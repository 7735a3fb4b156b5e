"""The modules that each of the package's extras brings."""

EXTRAS = {
    "cpu": ("onnxruntime",),
    "train": (
        *("torch", "numba", "llvmlite", "psutil", "scipy", "sklearn"),
        *("onnx", "onnx_ir", "matplotlib", "jinja2", "markupsafe"),
    ),
    "server": ("starlette", "uvicorn", "prometheus_client", "jiter", "orjson"),
}
