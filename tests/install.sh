# shellcheck shell=bash
# Sourced by the scripts that need programs which Rust does not bring.

# Installs Debian packages, and says so if it cannot.
debian() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [ "$(id -u)" = 0 ] || apt=(sudo -n "${apt[@]}")
    if ! { command -v apt-get && "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@"; } >/dev/null; then
        echo "cannot install $*" >&2
    fi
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
    if ! grep -qsx 'ID=ubuntu' /etc/os-release; then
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
    [ ! -x /usr/sbin/pgbouncer ] && ! "$into/usr/sbin/pgbouncer" --version >/dev/null 2>&1 || return 0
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

# Installs conda-forge's Gitea into target/, and says so if it cannot. It needs nothing but git.
gitea() {
    local into=$PWD/target/gitea
    [ ! -x "$into/bin/gitea" ] || return 0
    if ! micromamba create -q -y -p "$into" -c conda-forge gitea=1.25.5 --no-deps >/dev/null; then
        rm -rf "$into"
        echo "cannot install Gitea; that needs micromamba" >&2
    fi
}
