#!/usr/bin/env bash
# Tries tools/run.sh and tools/test.sh with the real programs, and with stand-ins for apt, sudo and
# the build. Usage: setup_test.sh FOLDER_OF_THE_PROGRAMS
set -euo pipefail
programs=$1
# shellcheck source=tools/scripts/checks.sh
source "$(dirname -- "$0")/../../../tools/scripts/checks.sh"
unset CONVOY_DATA CONVOY_MIRROR

clone="$scratch/it's a clone"
mkdir -p "$clone/tools/scripts" "$clone/build" "$scratch/stand-ins" "$scratch/else where"
cp tools/{run,test}.sh "$clone/tools"
cp tools/scripts/setup.sh "$clone/tools/scripts"
ln -s "$programs" "$clone/build/bin"
write_blank_set "$scratch/fashion"
cd "$scratch/else where"

export CALLS=$scratch/calls FASHION=$scratch/fashion MISSING='' USER_ID=0 APT_STATUS=0 BUILD_STATUS=0
stand_in() {
  { echo '#!/bin/bash' && cat; } >"$scratch/stand-ins/$1"
  chmod +x "$scratch/stand-ins/$1"
}
stand_in id <<<"echo \$USER_ID"
stand_in sudo <<<"echo sudo >>\"\$CALLS\"; exec \"\$@\""
stand_in apt-get <<<"echo apt-get \"\$*\" >>\"\$CALLS\"; exit \$APT_STATUS"
stand_in cmake <<'END'
echo cmake "$*" >>"$CALLS"
printf '[0/2] Re-checking globbed directories...\nninja: no work to do.\n'
exit "$BUILD_STATUS"
END
stand_in dpkg-query <<'END'
[[ $1 == -L ]] && exec ls "$FASHION"/*
for package in "${@:4}"; do
  if [[ " $MISSING " == *" $package "* ]]; then echo not-installed; else echo installed; fi
done
END
PATH=$scratch/stand-ins:$PATH

# Usage: try EXIT_STATUS SCRIPT [ARGUMENT...]. What it said and called is then in $seen.
try() {
  local status=0
  : >"$CALLS"
  tried="${*:2}"
  seen=$("$clone/tools/$2" "${@:3}" 2>&1) || status=$?
  seen+=$'\n'$(<"$CALLS")
  ((status == $1)) || fail "$tried: exit $status, not $1:"$'\n'"$seen"
}
shows() { [[ $seen == *"$1"* ]] || fail "$tried: '$1' is missing from:"$'\n'"$seen"; }
lacks() { [[ $seen != *"$1"* ]] || fail "$tried: '$1' should not be in:"$'\n'"$seen"; }

MISSING='dataset-fashion-mnist libgtest-dev libcurl4-openssl-dev'
try 0 run.sh --help
shows --epochs && lacks FASHION && lacks apt-get && lacks ninja && lacks globbed
try 2 run.sh --no-such-flag
shows --no-such-flag && lacks FASHION
try 2 run.sh --data=nowhere
shows "'nowhere', which is neither" && lacks FASHION
write_blank_set 'my data/mnist'
try 0 run.sh --data 'my data' --epochs 1
lacks FASHION
CONVOY_DATA='my data' try 0 run.sh --epochs 1
lacks FASHION
: >'my data/mnist/train-labels-idx1-ubyte'
CONVOY_DATA='my data' try 2 run.sh --epochs 1
shows 'is empty' && lacks FASHION

try 0 run.sh --epochs 1 --json record.json
shows CONVOY_OFFLINE && shows FASHION && shows 'no-remove dataset-fashion-mnist' && lacks sudo
[[ -s record.json ]] || fail "The fallback did not get the user's arguments."
APT_STATUS=100 try 2 run.sh
shows 'apt-get install dataset-fashion-mnist'

MISSING='libdnnl-dev libgtest-dev'
tried='pip install' seen=$(MISSING+=' cmake' advise_on_packages)
[[ $seen == *'sudo apt-get install libdnnl-dev' ]] || fail "$tried advises: $seen"
USER_ID=1000 try 0 run.sh --help
shows $'missing packages: libdnnl-dev\n' && shows sudo
BUILD_STATUS=1 try 1 run.sh --help
shows 'The build failed' && lacks --epochs
stand_in uname <<<"echo aarch64"
stand_in dpkg <<<"echo \$ARCHITECTURE"
stand_in gcc-of <<<"echo \$GCC"
CXX=gcc-of GCC=9.4.0 ARCHITECTURE=arm64 BUILD_STATUS=1 try 1 run.sh
shows 'GCC 9.4.0' && shows tools/arm64/archive && lacks 32-bit
CXX=gcc-of GCC=12.2.0 ARCHITECTURE=armhf BUILD_STATUS=1 try 1 run.sh
shows 32-bit && lacks GCC

cat >"$clone/build/CTestTestfile.cmake" <<'END'
add_test(Passes true)
add_test(Wrapped printf "a.cpp:1: Skipped\nno <mnist> & more\n[  SKIPPED ] Wrapped\n")
add_test(Plain sh -c "echo trying; echo no widget; exit 77")
add_test(Fails false)
set_tests_properties(Wrapped PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
set_tests_properties(Plain PROPERTIES SKIP_RETURN_CODE 77)
END
try 0 test.sh -E Fails
shows 'missing packages: libdnnl-dev libgtest-dev'
shows 'Wrapped: no <mnist> & more' && shows 'Plain: no widget'
if (expect_only_fair_skips "$clone/build") 2>/dev/null; then fail "An unfair skip passed."; fi
try 8 test.sh -R Fails
shows 'No test was skipped'
expect_only_fair_skips "$clone/build"
