# shellcheck shell=sh
# What bootstrap and its helpers share. They source it.

say() { printf '==> %s\n' "$*"; }

fail() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Of the source in the folder $1.
version_in() { sed -n 's/^AC_INIT(\[gpuprof], \[\(.*\)])$/\1/p' "$1/configure.ac"; }

# Prints micromamba, mamba or conda. The last two variables are set by their shell hooks, whose commands are functions
# that a script does not see.
conda_installer() {
  for installer in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    [ -z "$installer" ] || ! command -v "$installer" || return 0
  done
  return 1
}

job_count() {
  case ${JOBS:=$(nproc)} in
    0* | *[!0-9]*) fail "JOBS must be a positive number, not '$JOBS'" ;;
  esac
  echo "$JOBS"
}

# Asks for the password, if sudo needs one and there is a terminal.
can_be_root() { [ "$(id -u)" = 0 ] || { have sudo && { sudo -n true 2>/dev/null || sudo -v; }; }; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Whether CONFIGURE_FLAGS holds the option $1, with a value.
is_given() {
  case ${CONFIGURE_FLAGS:-} in
    *"$1="*) return 0 ;;
    *) return 1 ;;
  esac
}

# Expands make's text $2, such as '$(NVCC)', in the build folder $1.
from_makefile() {
  MAKEFLAGS='' make -s --no-print-directory -C "$1" -o Makefile --eval "show-text: ; @:\$(info $2)" show-text
}

# Records in the file $1.trs, as automake's test driver would, that a step ended in $2: PASS or FAIL.
record_result() {
  mkdir -p "$(dirname "$1")" && echo ":test-result: $2" >"$1.trs"
}
