#!/bin/sh
# on-linux.sh PROGRAM [PRELOAD]: run the conformance program on this kernel, in sealed namespaces
# laid out like the two hosts of the Shadow run.
set -eu
PATH=$PATH:/usr/sbin:/sbin
if [ $$ != 1 ]; then
    exec unshare --user --map-root-user --net --pid --kill-child sh "$0" "$@"
fi
program=$1

# Leaving ends every process in the namespace.
trap 'exit 0' TERM

ip link set lo up
# The far end must be listening before the first case; its "ready" line says so.
# shellcheck disable=SC2016 # the inner shell expands it
unshare --net sh -ec '
    ip link add far index 3 type veth peer name eth0 index 2 netns 1
    ip address add 11.0.0.2/24 dev far
    ip link set far up
    exec "$0" --echo' "$program" | {
    trap 'kill -TERM 1' EXIT
    read -r _
    ip address add 11.0.0.1/24 dev eth0
    ip link set eth0 up
    tc qdisc add dev eth0 root tbf rate 1mbit burst 3000 limit 1000000
    until ip link show eth0 | grep -q 'state UP'; do sleep 0.05; done
    LD_PRELOAD=${2:-} "$program" 11.0.0.2
} &
wait
