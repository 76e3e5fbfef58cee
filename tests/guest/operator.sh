# shellcheck shell=bash
# Being an ordinary user with a drover, for the scripts that run under systemd. OPERATOR says which.

OPERATOR=operator1

as_operator() { setpriv --reuid="$OPERATOR" --regid="$OPERATOR" --init-groups env -i -C / HOME="/home/$OPERATOR" PATH="$PATH" XDG_RUNTIME_DIR="/run/user/$(id -u "$OPERATOR")" "$@"; }
drover() { as_operator drover "$@"; }
profile() { as_operator tee "/home/$OPERATOR/.drover/profiles/$1.toml" >/dev/null <<<$'preset = "shell"\nworkspace = "scratch"\n'"$2"; }
run_of() { drover --json show "$1" | jq -cM ".runs[${2:-0}]"; }

eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
    until "$@"; do
        [ $SECONDS -lt $deadline ] || { echo "gave up on: $*"; drover why; drover logs --daemon | tail; ps axf | tail; return 1; }
        sleep 0.5
    done
}

has() { run_of "$1" "${3:-0}" | jq -e "$2" >/dev/null; }
