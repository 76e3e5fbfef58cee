# shellcheck shell=bash
# Sourced by the scripts that need programs which Rust does not bring.

is_a_mac() { [ "$(uname)" = Darwin ]; }

# Installs Debian packages, and says so if it cannot.
debian() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [ "$(id -u)" = 0 ] || apt=(sudo -n "${apt[@]}")
    if ! { command -v apt-get && "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@"; } >/dev/null; then
        echo "cannot install $*" >&2
    fi
}

# The same for Homebrew's.
homebrew() {
    HOMEBREW_NO_AUTO_UPDATE=1 brew install --quiet "$@" >/dev/null || echo "cannot install $*" >&2
}

linux_programs() {
    local missing=()
    # Some tests step the clock with libfaketime, one mounts a home with bindfs, and one hangs a daemon with strace.
    compgen -G '/usr/lib/*/faketime/libfaketimeMT.so.1' >/dev/null || missing+=(libfaketime)
    command -v bindfs >/dev/null || missing+=(bindfs)
    command -v strace >/dev/null || missing+=(strace)
    # Another checks the systemd unit, and another needs a TLS server.
    command -v systemd-analyze >/dev/null || missing+=(systemd)
    command -v openssl >/dev/null || missing+=(openssl)
    # Sandboxes need the first, and their tests the others.
    command -v bwrap >/dev/null || missing+=(bubblewrap)
    command -v socat >/dev/null || missing+=(socat)
    /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
    # A server on another machine is played in a network namespace.
    command -v ss >/dev/null || missing+=(iproute2)
    # The packages are built and unpacked.
    command -v dpkg-shlibdeps >/dev/null || missing+=(dpkg-dev)
    # Worktrees are made of repositories that use these.
    command -v git-crypt >/dev/null || missing+=(git-crypt)
    command -v git-lfs >/dev/null || missing+=(git-lfs)
    # Landed commits are signed with this.
    command -v ssh-keygen >/dev/null || missing+=(openssh-client)
    # The manual's commands use these.
    command -v curl >/dev/null || missing+=(curl)
    command -v jq >/dev/null || missing+=(jq)
    [ ${#missing[@]} = 0 ] || debian "${missing[@]}"
}

# The tests' scripts use GNU's tools, `setsid` and `flock`, so those come first on PATH.
mac_programs() {
    homebrew bash coreutils findutils gnu-sed util-linux git git-crypt git-lfs jq socat node postgresql@17 pgbouncer
    local folder
    for folder in {coreutils,findutils,gnu-sed}/libexec/gnubin {util-linux,postgresql@17}/bin; do
        PATH=$(brew --prefix)/opt/$folder:$PATH
    done
}

# Installs the locked npm packages of tests/NAME into target/NAME, unless they are there, and says so if it cannot.
npm_packages() {
    local from=tests/$1 into=target/$1
    ! cmp -s "$from/package-lock.json" "$into/installed" || return 0
    command -v npm >/dev/null || debian npm
    mkdir -p "$into"
    cp "$from/package.json" "$from/package-lock.json" "$into"
    if npm ci --prefix "$into" --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null; then
        cp "$from/package-lock.json" "$into/installed"
    else
        rm -rf "$into"
        echo "cannot install the npm packages of $from" >&2
    fi
}

# Puts a `chromium` on PATH, and says so if it cannot. Ubuntu's is a snap, which cannot see the tests' temporary
# folders, so there Google Chrome stands in. GitHub's runners have it.
browser() {
    local chrome='/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'
    if is_a_mac; then
        [ -x "$chrome" ] || homebrew --cask google-chrome
        mkdir -p target/chrome
        printf '#!/bin/sh\nexec "%s" "$@"\n' "$chrome" >target/chrome/chromium
        chmod +x target/chrome/chromium
        PATH=$PWD/target/chrome:$PATH
    elif ! grep -qsx 'ID=ubuntu' /etc/os-release; then
        command -v chromium >/dev/null || debian chromium fonts-dejavu-core
    elif command -v google-chrome >/dev/null; then
        mkdir -p target/chrome
        ln -sf "$(command -v google-chrome)" target/chrome/chromium
        PATH=$PWD/target/chrome:$PATH
    elif [[ $(command -v chromium || echo /snap/) == /snap/* ]]; then
        echo "the dashboard's tests need Google Chrome, or a chromium that is not a snap" >&2
    fi
}

# Unpacks Debian's PgBouncer into target/, and says so if it cannot. Installing it would start a service.
pgbouncer() {
    local into=target/pgbouncer libraries
    ! is_a_mac && [ ! -x /usr/sbin/pgbouncer ] && ! "$into/usr/sbin/pgbouncer" --version >/dev/null 2>&1 || return 0
    mkdir -p "$into"
    # With nothing to install, this only fetches the lists of packages.
    debian
    if (cd "$into" && rm -f ./*.deb && apt-get -qq download pgbouncer 2>/dev/null) && dpkg-deb -x "$into"/*.deb "$into"; then
        mapfile -t libraries < <(dpkg-deb -f "$into"/*.deb Depends | tr , '\n' | awk '$1 ~ /^lib/ { print $1 }')
        debian "${libraries[@]}"
    else
        echo "cannot fetch pgbouncer" >&2
    fi
}

has_postgresql() {
    command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null
}

# Installs PostgreSQL's programs, unless they are there. Tests start their own servers, so the package
# is told not to make the system's cluster, which it would also start.
postgresql() {
    ! has_postgresql || return 0
    local folder=/etc/postgresql-common/createcluster.d as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo -n)
    debian postgresql-common
    if "${as_root[@]}" mkdir -p "$folder" &&
        echo 'create_main_cluster = false' | "${as_root[@]}" tee "$folder/drover-tests.conf" >/dev/null; then
        debian postgresql
        "${as_root[@]}" rm "$folder/drover-tests.conf"
    fi
}

# Installs packages of conda-forge into a folder, unless it has just those, and says so if it cannot.
conda_forge() {
    local into=$1
    shift
    [ "$(cat "$into/installed" 2>/dev/null)" != "$*" ] || return 0
    rm -rf "$into"
    if micromamba create -q -y -p "$into" -c conda-forge "$@" >/dev/null; then
        echo "$*" >"$into/installed"
    else
        rm -rf "$into"
        echo "cannot install $*; that needs micromamba" >&2
    fi
}
