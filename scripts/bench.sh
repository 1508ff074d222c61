#!/bin/sh
# bench.sh PYTHON [NAME]: run one benchmark, or all of them. One that lacks a tool (status 2) is
# skipped when all were asked for.
set -u
python=$1
name=${2:-}

if [ -n "$name" ]; then
    [ -f "bench/$name.py" ] && exec "$python" "bench/$name.py"
    echo "No benchmark is named $name. BENCH takes:" >&2
    basename -s .py bench/[!_]*.py >&2
    exit 2
fi

status=0
for script in bench/[!_]*.py; do
    echo "== $script"
    "$python" "$script"
    case $? in
    0) ;;
    2) echo "== skipped $script" ;;
    *) status=1 ;;
    esac
done
exit $status
