PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
PARTS ?= all
BIN := $(VENV)/bin
PACKAGES := cli export metrics models report serve tables train

# A strict editable install links each source file, so it has to be made again when one is added or removed.
SOURCES := $(shell find $(PACKAGES) -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d ' ' -f 1)
INSTALLED := $(VENV)/installed-$(SOURCES)

# The install compiles nothing, which halves its time, so Python has to keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

# Tests and benchmarks also import onnxruntime directly, which would report to its makers.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint docs bench bench-gpu clients hosts install-check environment

demo: $(INSTALLED)
	$(BIN)/python examples/flights.py demo
	$(BIN)/growboost train demo/flights.csv --target arr_delay -o demo/model.growboost
	$(BIN)/growboost export demo/model.growboost -o demo/model.onnx
	$(BIN)/growboost predict demo/model.onnx demo/new.csv --keep carrier --keep flight -o demo/scores.csv
	head -n 5 demo/scores.csv
	$(BIN)/growboost evaluate demo/model.onnx demo/new.csv

# One thread in each worker, or the workers' thread pools fight over the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy $(PACKAGES:%=-p growboost.%)

docs: $(INSTALLED)
	$(BIN)/python docs/parameters.py

# PARTS names sections of docs/speed.md, as benchmarks/speed.py lists them.
bench: $(INSTALLED) $(VENV)/baseline
	$(BIN)/pip install --quiet --editable '.[bench]' --config-settings editable_mode=strict
	$(BIN)/python benchmarks/speed.py --data $(DATA) --baseline $(VENV)/baseline --only $(PARTS)

# The first release, which start-up and small fits are timed against.
$(VENV)/baseline: | $(INSTALLED)
	git archive --prefix=baseline/growboost/ -o $@.tar 49a2ad4
	tar -x -C $(VENV) -f $@.tar

# Needs an NVIDIA GPU, and an environment of its own: CUDA builds of torch, onnxruntime and XGBoost replace the CPU ones.
# XGBoost comes without its dependencies, since its NCCL would overwrite torch's.
bench-gpu:
	test -x .venv-gpu/bin/python || $(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --quiet '.[gpu,train]' hypothesis pandas pyarrow pytest
	.venv-gpu/bin/pip install --quiet --no-deps xgboost
	.venv-gpu/bin/growboost doctor
	.venv-gpu/bin/pytest tests/train/grownet tests/serve/scoring/test_gpu.py
	.venv-gpu/bin/python benchmarks/step.py --device cuda
	.venv-gpu/bin/python benchmarks/command_gpu.py --data $(DATA)
	.venv-gpu/bin/python benchmarks/training_gpu.py --data $(DATA)
	.venv-gpu/bin/python benchmarks/scoring_gpu.py

# Node, an old onnxruntime and the serving clients. `make test` skips the tests that need them until this has run.
clients: $(INSTALLED)
	PYTHON=$(abspath $(BIN))/python tests/hosts/install.sh

# Every host's tests. Spark needs Java 17 or later; with MLflow it is a large download, so .ci/run leaves both out.
hosts: clients
	PYTHON=$(abspath $(BIN))/python tests/hosts/platforms/install.sh
	$(BIN)/pytest tests/hosts/test_hosts.py
	.venv-platforms/bin/python -m pytest tests/hosts/platforms

install-check: $(INSTALLED)
	PYTHON=$(abspath $(BIN))/python TORCH=$(TORCH) tests/install.sh

environment: $(INSTALLED)

# The release that we develop against. Users are held only to the range in pyproject.toml.
TORCH := torch==2.13.0

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile $(TORCH)
	$(BIN)/pip install --quiet --no-compile --editable '.[cpu,train,server,dev]' --config-settings editable_mode=strict
	rm -f $(VENV)/installed-*
	touch $@
