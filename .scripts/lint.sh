#!/usr/bin/env bash
# Every static check. BUILD is a unity build configured for clang, and CACHE keeps what has passed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=$1 cache=${2:?usage: lint.sh BUILD CACHE}

files() { # PATTERN...
  git ls-files -z --cached --others --exclude-standard "$@"
}

failed=()
check() { # NAME COMMAND...
  echo "lint: $1" >&2
  "${@:2}" || failed+=("$1")
}

on_files() { # PATTERN... -- COMMAND...
  local patterns=()
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  files "${patterns[@]}" | xargs -0 "${@:2}"
}

check clang-format on_files '*.c' '*.cc' '*.h' '*.hpp' -- clang-format --dry-run --Werror
check shellcheck on_files run .ci/run '*.sh' -- shellcheck --external-sources
check flake8 on_files '*.py' -- /usr/bin/python3 -m flake8
check mypy on_files '*.py' ':!tests' -- /usr/bin/python3 -m mypy --strict --cache-dir "$cache/mypy"
check tsc on_files '*/tsconfig.json' -- -n 1 tsc --project
# A Node that is not Debian's does not look for modules where Debian's eslint has them.
check eslint on_files '*.js' -- env NODE_PATH=/usr/share/nodejs eslint --format unix
check "folder order" /usr/bin/python3 .scripts/folder_order.py .
check clang-tidy /usr/bin/python3 .scripts/tidy.py "$build" "$cache/clang-tidy"

if ((${#failed[@]} > 0)); then
  echo "lint failed: ${failed[*]}" >&2
  exit 1
fi
echo "lint: clean" >&2
