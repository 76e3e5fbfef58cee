# shellcheck shell=sh
# Git, for a sandbox with no mounts. A checkout's .git names a folder that cannot be read in here, so git is pointed at the
# private one. That must happen for no other repository, which is why it is not simply in the environment.

# Prints the folder that git would work in, after its own options. It prints nothing if git is to choose for itself.
folder() (
    while [ $# -gt 0 ]; do
        case $1 in
        -C) cd "${2:-.}" 2>/dev/null || exit && shift ;;
        -c) shift ;;
        --git-dir* | --bare | init | clone) exit ;;
        -*) ;;
        *) break ;;
        esac
        [ $# = 0 ] || shift
    done
    pwd -P
)

top=$(folder "$@")
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
private=$(private_folder_of "$top")
if [ -n "$private" ] && [ -z "${GIT_DIR:-}" ]; then
    export GIT_DIR="$private" GIT_WORK_TREE="$top"
fi
