#!/bin/sh
# Install as users do, outside the checkout, and run the three commands: from a wheel, and from a git URL.
# `make install-check` runs this. The git URL installs the last commit, and the wheel the working tree.
set -eu
unset PYTHONDONTWRITEBYTECODE
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

install() {
    "$PYTHON" -m pip --python user/bin/python install --quiet --no-compile "$@"
}

train_export_predict() {
    user/bin/growboost train table.csv --target y -o "$1.growboost" --set n_stages=2
    user/bin/growboost export "$1.growboost" -o "$1.onnx"
    user/bin/growboost predict "$1.onnx" table.csv -o "$1.csv"
}

awk 'BEGIN { print "x,kind,y"; for (i = 0; i < 200; i++) print i % 17 "," (i % 3 ? "a" : "b") "," i % 17 * 0.5 + i % 3 }' >table.csv
"$PYTHON" -m growboost.cli train table.csv --target y -o checkout.growboost --set n_stages=2
"$PYTHON" -m growboost.cli export checkout.growboost -o checkout.onnx
"$PYTHON" -m growboost.cli predict checkout.onnx table.csv -o checkout.csv

# Built from a copy, so that the build leaves nothing in the checkout.
mkdir source
(cd "$checkout" && git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf -) | tar -xf - -C source
"$PYTHON" -m build --outdir dist source >build.log
wheel=$(ls "$work"/dist/*.whl)
"$PYTHON" -m venv --without-pip user

echo "== growboost[cpu] scores, and brings nothing that trains"
install "$wheel[cpu]"
user/bin/python - <<'END'
from importlib.util import find_spec

found = [name for name in ("torch", "numba", "sklearn", "train", "models", "tests") if find_spec(name)]
assert not found, f"growboost[cpu] installed {found}"
END
user/bin/growboost predict checkout.onnx table.csv -o light.csv
cmp light.csv checkout.csv
user/bin/growboost evaluate checkout.onnx table.csv >/dev/null
user/bin/growboost inspect checkout.onnx >/dev/null
user/bin/growboost train table.csv --target y 2>&1 | grep -F 'growboost[train]'
user/bin/growboost export checkout.growboost -o light.onnx 2>&1 | grep -F 'growboost[train]'
user/bin/growboost serve checkout.onnx 2>&1 | grep -F 'growboost[server]'

echo "== growboost[cpu,train] from the wheel"
install "$TORCH" "$wheel[cpu,train]"
train_export_predict wheel
cmp wheel.csv checkout.csv
user/bin/growboost report wheel.growboost table.csv -o report.html

echo "== growboost[cpu,train] from a git URL"
"$PYTHON" -m pip --python user/bin/python uninstall --quiet --yes growboost
install "growboost[cpu,train] @ git+file://localhost$checkout"
train_export_predict git
test "$(wc -l <git.csv)" -eq 201
