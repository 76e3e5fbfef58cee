# shellcheck shell=bash
# Sourced by the scripts that need programs which Rust does not bring.

# Installs Debian packages, and says so if it cannot.
debian() {
    local apt=(apt-get -qq)
    [ "$(id -u)" = 0 ] || apt=(sudo -n "${apt[@]}")
    if ! { command -v apt-get && "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@"; } >/dev/null; then
        echo "cannot install $*" >&2
    fi
}
