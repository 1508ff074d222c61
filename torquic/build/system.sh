#!/bin/sh
# What torquic needs from the system, and the Debian package that has it.
#
#   system.sh check GROUP...     say what is missing and how to get it; exit 2 if anything is
#   system.sh install GROUP...   the same, but as root with apt, install it first
#
# It looks for the program or header, not the package, so rustup, conda and modules all count.
# It is shell because it runs before Python is there.
set -eu

RUST_MINIMUM=1.88
PATH=$PATH:/usr/sbin:/sbin

program() { command -v "$1"; }
# shellcheck disable=SC2086 # CC and CPPFLAGS hold several words
header() { echo "#include <$1>" | ${CC:-cc} ${CPPFLAGS:-} -E -; }
python() { "${PYTHON:-python3}" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; }
certificates() { [ -f "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" ] || ! program apt-get; }
libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] || [ -e "${CONDA_PREFIX:-}/lib/libclang.so" ] ||
        find /usr/lib/llvm-*/lib /usr/lib64 /usr/lib -maxdepth 1 -name 'libclang.so*' | grep .
}

# need PACKAGE WHAT TEST...; with no WHAT, it is installed where possible but stops nothing.
need() {
    package=$1 what=$2
    shift 2
    "$@" >/dev/null 2>&1 && return
    case "$packages " in *" $package "*) return 0 ;; esac
    packages="$packages $package"
    [ -z "$what" ] || absent="${absent:+$absent, }$what"
}

survey() {
    packages='' absent=''
    for group; do
        case $group in
        python)
            need python3-venv "Python 3.11 or newer with venv" python
            need ca-certificates "CA certificates" certificates
            ;;
        c)
            need build-essential "a C compiler" header stdio.h
            ;;
        tor)
            need make make program make
            need patch patch program patch
            need pkg-config pkg-config program pkg-config
            need libevent-dev "libevent's headers" header event2/event.h
            need libssl-dev "OpenSSL's headers" header openssl/ssl.h
            need zlib1g-dev "zlib's headers" header zlib.h
            ;;
        rust)
            need cargo-web "Rust $RUST_MINIMUM or newer" cargo --version
            ;;
        boringssl)
            need build-essential "a C++ compiler" program "${CXX:-c++}"
            need cmake cmake program cmake
            need git git program git
            need libclang-dev libclang libclang
            ;;
        namespaces)
            # Shadow does without these, and the kernel engine reports their absence itself.
            need iproute2 '' program tc
            need util-linux '' program unshare
            ;;
        lint)
            need shellcheck shellcheck program shellcheck
            need rust-web-clippy clippy cargo clippy --version
            need rustfmt-web rustfmt cargo fmt --version
            ;;
        *)
            echo "system.sh: unknown group $group" >&2
            exit 2
            ;;
        esac
    done
}

check_rust_version() {
    found=$(cargo --version | cut -d' ' -f2)
    printf '%s\n' "$RUST_MINIMUM" "$found" | sort -CV && return
    echo "Rust $RUST_MINIMUM or newer is needed, and cargo is $found." >&2
    echo "Run 'rustup update', install cargo-web from bookworm-security, or use environment.yml." >&2
    exit 2
}

action=$1
shift
survey "$@"
if [ -n "$packages" ] && [ "$action" = install ] && [ "$(id -u)" = 0 ] &&
    program apt-get >/dev/null; then
    echo "Installing$packages" >&2
    # One unreachable third-party source must not stop the install.
    apt-get -qq update || true
    # shellcheck disable=SC2086 # one word a package
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $packages >/dev/null || true
    survey "$@"
fi
if [ -n "$absent" ]; then
    cat >&2 <<EOF
Missing: $absent.
On Debian 12, run:
  sudo sh -c 'apt-get update && apt-get install$packages'
Without root, use environment.yml (see docs/install.md).
EOF
    exit 2
fi
case " $* " in *" rust "*) check_rust_version ;; esac
