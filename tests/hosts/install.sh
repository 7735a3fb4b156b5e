#!/bin/sh
# Install the hosts and clients whose requirements conflict with the project's, each in a git-ignored folder.
# The tests that need one are skipped until this has run. It needs npm, and Python 3.11 for onnxruntime 1.15.
set -eu
cd "$(dirname "$0")/../.."

environment() {
    folder=$1
    shift
    "${PYTHON:-python}" -m venv --without-pip "$folder"
    "${PYTHON:-python}" -m pip --python "$folder/bin/python" install --upgrade --quiet --no-compile "$@"
}

environment .venv-clients 'kserve>=0.21' 'tritonclient[http]>=2.76'
environment .venv-oldest 'onnxruntime==1.15.0' 'numpy<2'
environment .venv-newest onnxruntime 'tritonclient[grpc]>=2.76'  # NVIDIA's schema needs a newer protobuf than kserve.
# Its install script would download CUDA libraries.
npm install --prefix . --no-save --no-package-lock --ignore-scripts --no-audit --no-fund onnxruntime-node
