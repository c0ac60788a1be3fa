#!/usr/bin/env bash
# Install gluonface with the extras train, test and lint into .venv-test and run the tests: ./test.sh [arguments of pytest]
# $PYTHON names the interpreter and $VENV the environment. MXNet needs Python 3.10 or 3.11; without, its tests skip.
set -euo pipefail
cd "$(dirname "$0")"
venv=${VENV:-.venv-test}

python_for_mxnet() {
    for python in python3 python3.11 python3.10; do
        if "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 10), (3, 11)])' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo python3
}

if [ ! "$venv/bin/gluonface" -nt setup.py ]; then
    echo "Installing gluonface into $venv" >&2
    [ -x "$venv/bin/pip" ] || "${PYTHON:-$(python_for_mxnet)}" -m venv "$venv"
    "$venv/bin/pip" install --quiet --no-compile --editable ".[train,test,lint]"
fi
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 # each pytest worker has one core
unset PYTHONDONTWRITEBYTECODE # or every process compiles NumPy and TVM anew
exec "$venv/bin/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
