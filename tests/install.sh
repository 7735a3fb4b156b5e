#!/bin/sh
# Install as users do, outside the checkout, and run the three commands: from a wheel, and from a git URL.
# `make install-check` runs this. The wheel is the working tree, with the newest dependencies. The git URL is the last
# commit, with the oldest that pyproject.toml allows; but PyTorch is always $TORCH, since each build is a large download.
set -eu
unset PYTHONDONTWRITEBYTECODE
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
server=
trap 'test -z "$server" || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

install() {
    "$PYTHON" -m pip --python user/bin/python install --quiet --no-compile "$@"
}

train_export_predict() {
    name=$1
    shift
    user/bin/growboost train table.csv --target y -o "$name.growboost" "$@"
    user/bin/growboost export "$name.growboost" -o "$name.onnx"
    user/bin/growboost predict "$name.onnx" table.csv -o "$name.csv"
    test "$(wc -l <"$name.csv")" -eq 201
}

awk 'BEGIN {
    print "x,kind,day,y"
    for (i = 0; i < 200; i++) print i % 17 "," (i % 3 ? "a" : "b") ",2024-03-" 10 + i % 19 "," i % 17 * 0.5 + i % 3
}' >table.csv
"$PYTHON" -m growboost.cli train table.csv --target y -o checkout.growboost --model grownet --set n_stages=2
"$PYTHON" -m growboost.cli export checkout.growboost -o checkout.onnx
"$PYTHON" -m growboost.cli predict checkout.onnx table.csv -o checkout.csv

# Built from a copy, so that the build leaves nothing in the checkout.
mkdir source
(cd "$checkout" && git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf -) | tar -xf - -C source
"$PYTHON" -m build --outdir dist source >build.log
wheel=$(ls "$work"/dist/*.whl)
"$PYTHON" -m venv --without-pip user

echo "== the wheel holds every file of every package"
"$PYTHON" - "$wheel" <<'END'
import sys
import zipfile
from pathlib import Path

packages = [path.parent for path in Path("source").glob("*/__init__.py")]
files = {f"growboost/{path.relative_to('source')}" for top in packages for path in top.rglob("*") if path.is_file()}
packed = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
assert packed == files, packed ^ files
END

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
user/bin/growboost doctor >/dev/null
user/bin/growboost train table.csv --target y 2>&1 | grep -F 'growboost[train]'
user/bin/growboost export checkout.growboost -o light.onnx 2>&1 | grep -F 'growboost[train]'
user/bin/growboost serve checkout.onnx 2>&1 | grep -F 'growboost[server]'

echo "== growboost[cpu,train] from the wheel"
install "$TORCH" "$wheel[cpu,train]"
train_export_predict wheel --model grownet --set n_stages=2
user/bin/growboost doctor >/dev/null
cmp wheel.csv checkout.csv
user/bin/growboost report wheel.growboost table.csv -o report.html

echo "== growboost[cpu,train,server] from a git URL, with the oldest dependencies"
"$PYTHON" "$checkout/tests/floors.py" cpu train server | grep -v '^torch==' >floors.txt
"$PYTHON" -m pip --python user/bin/python uninstall --quiet --yes growboost
install --constraint floors.txt "growboost[cpu,train,server] @ git+file://localhost$checkout"
user/bin/growboost --help >/dev/null
train_export_predict network --model grownet --set n_stages=2
train_export_predict forest --model rgf --preset fast
"$PYTHON" -c "import polars; polars.read_csv('table.csv').write_excel('table.xlsx')"
user/bin/growboost predict network.onnx table.xlsx --explain 2 -o reasons.parquet
user/bin/growboost report network.growboost table.csv -o report.html

mkfifo said
user/bin/growboost serve checkout.onnx --port 0 2>said &
server=$!
read -r announcement <said
user/bin/python - "$announcement" <<'END'
import csv
import json
import math
import re
import sys
from urllib.request import ProxyHandler, build_opener

from growboost.train import RGFRegressor

home, fetch = re.search(r"http://\S+", sys.argv[1])[0], build_opener(ProxyHandler({})).open
rows, expected = (list(csv.DictReader(open(name))) for name in ("table.csv", "checkout.csv"))
for ours, theirs in zip(json.load(fetch(f"{home}/predict", json.dumps(rows).encode(), 60)), expected, strict=True):
    assert math.isclose(ours["prediction"], float(theirs["prediction"]), abs_tol=1e-4), (ours, theirs)
for path in ("/metrics", "/openapi.json", "/assets/swagger-ui-bundle.js"):
    fetch(home + path, timeout=60)

X, y = [[number % 7] for number in range(70)], [number % 7 for number in range(70)]
assert RGFRegressor(preset="fast").fit(X, y).score(X, y) > 0.9
END
