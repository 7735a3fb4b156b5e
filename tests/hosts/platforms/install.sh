#!/bin/sh
# Install Spark and MLflow beside the checkout, as on a machine that only scores: there is no PyTorch.
# The tests export their own models, which takes onnx-ir.
set -eu
cd "$(dirname "$0")/../../.."

"${PYTHON:-python}" -m venv --without-pip .venv-platforms
"${PYTHON:-python}" -m pip --python .venv-platforms/bin/python install --quiet --no-compile \
    --editable '.[cpu,server,spark,mlflow]' hypothesis onnx-ir psutil pytest
