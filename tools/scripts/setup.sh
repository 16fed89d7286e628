# shellcheck shell=bash
# Sourced by the other scripts: installs missing packages, and builds. Everything that it says goes
# to stderr, so that stdout is the program's alone.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# A compiler may take a gigabyte, and a small board has more cores than gigabytes.
compilers=$(awk -v cores="$cores" '$1 == "MemTotal:" {
  fit = int($2 / 1e6); print (fit < 1 ? 1 : fit < cores ? fit : cores) }' /proc/meminfo 2>/dev/null) || true
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-${compilers:-$cores}}

# Debian's and Ubuntu's names. With "a|b", either will do, and the first is installed.
build_packages=(
  g++ cmake ninja-build ca-certificates
  libdnnl-dev libeigen3-dev libhwy-dev libfmt-dev libspdlog-dev libcli11-dev nlohmann-json3-dev
  libprotozero-dev libutf8proc-dev
  'libcurl4-openssl-dev|libcurl4-gnutls-dev|libcurl4-nss-dev' libssl-dev zlib1g-dev
  libarchive-dev libjpeg-dev libpng-dev libtiff-dev libwebp-dev
)
test_packages=(libgtest-dev libgmock-dev python3-numpy python3-pytest)

# The GPU emulator is built against the headers of CUDA and cuDNN 9.
has_gpu_headers() {
  local header places=({"${CUDA_HOME:-/usr/local/cuda}",/usr/local/cuda,/usr}/include /usr/include/*-linux-gnu)
  for header in cublas_v2.h cudnn_graph.h; do
    [[ -n $(ls "${places[@]/%//$header}" 2>/dev/null) ]] || return 1
  done
}
if has_gpu_headers; then test_packages+=(libboost-context-dev python3); fi

say() {
  printf '%s\n' "$*" >&2
}

has_apt() {
  command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

is_installed() {
  local choices
  IFS='|' read -ra choices <<<"$1"
  [[ $'\n'$(dpkg-query -W -f '${db:Status-Status}\n' "${choices[@]}" 2>/dev/null) == *$'\ninstalled'* ]]
}

# Fails, saying what to run, if the packages are missing and cannot be installed.
install_packages() {
  local package missing=() as_root=()
  if ! has_apt; then
    say "This system has no apt. Install its equivalents of these Debian packages: ${*%%|*}"
    return 1
  fi
  for package in "$@"; do
    is_installed "$package" || missing+=("${package%%|*}")
  done
  ((${#missing[@]})) || return 0

  say "Installing the missing packages: ${missing[*]}"
  [[ $(id -u) == 0 ]] || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  if command -v "${apt[0]}" >/dev/null; then
    # One broken source fails an update, though the others may well have the packages.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" >/dev/null && return
  fi
  say "They could not be installed. As root, run: apt-get update && apt-get install ${missing[*]}"
  return 1
}

# For `pip install`, which must not install them itself, and brings its own CMake and Ninja.
advise_on_packages() {
  local package missing=()
  for package in "${build_packages[@]}"; do
    [[ $package =~ ^(cmake|ninja-build|libcli11-dev)$ ]] || is_installed "$package" || missing+=("${package%%|*}")
  done
  if ! has_apt; then
    echo "If a library is not found, install this system's equivalents of these Debian packages: ${missing[*]}"
  elif ((${#missing[@]})); then
    echo "System packages are missing. Run: sudo apt-get install ${missing[*]}"
  fi
}

cache_value() {
  sed -n "s/^$1:[A-Z]*=//p" "$root/build/CMakeCache.txt" 2>/dev/null || true
}

# Keeps the options, and the generator, of a build folder that the user configured.
configure() {
  local preset=$1 home
  home=$(cache_value CMAKE_HOME_DIRECTORY)
  if [[ -n $home && ! $home -ef $root ]]; then
    say "The build folder was made for '$home', so it is configured anew."
    rm -rf "$root/build/CMakeCache.txt" "$root/build/CMakeFiles"
  fi
  if [[ $(cache_value CMAKE_BUILD_TYPE) == Release &&
    (-f $root/build/build.ninja || -f $root/build/Makefile) &&
    ($preset == release || $(cache_value CONVOY_BUILD_TESTS) == ON) ]]; then
    return
  fi
  local generator
  generator=$(cache_value CMAKE_GENERATOR)
  cmake -S "$root" --preset "$preset" -G "${generator:-Ninja}" >/dev/null
}

# Silent if nothing is built; on a terminal, the steps share one line.
show_progress() {
  local line erase=''
  [[ -t 2 && ${TERM:-dumb} != dumb ]] && erase=$'\r\e[K'
  while IFS= read -r line; do
    case $line in
      *'Re-checking globbed'* | 'ninja: no work'* | 'ninja: Entering'* | *'] Built target '* | '-- '*) ;;
      \[*\]\ *) if [[ -n $erase ]]; then printf '%s%.79s' "$erase" "$line"; else say "$line"; fi ;;
      *) printf '%s%s\n' "$erase" "$line" ;;
    esac
  done >&2
  printf '%s' "$erase" >&2
}

# Installing packages does not help on such a system, and the compiler's errors do not say so.
explain_old_system() {
  local gcc
  gcc=$("${CXX:-c++}" -dumpfullversion 2>/dev/null) || true
  if [[ $gcc =~ ^([0-9]+)[.] ]] && ((BASH_REMATCH[1] < 12)); then
    say "This system's compiler is GCC $gcc, and Convoy needs 12; its libraries are likely too old too."
    [[ $(uname -m) != aarch64 ]] ||
      say "Run tools/arm64/archive on an x86-64 Debian machine instead: see docs/platforms.md."
  fi
  case $(dpkg --print-architecture 2>/dev/null) in
    armel | armhf | i386) say "This system is 32-bit, and oneDNN needs a 64-bit one." ;;
  esac
}

# Usage: set_up release|test TARGET. Leaves a Release build in build/.
set_up() {
  local preset=$1 target=$2 packages=("${build_packages[@]}")
  [[ $preset == test ]] && packages+=("${test_packages[@]}")
  # The libraries may have come from elsewhere, so a failure here is left for CMake to confirm.
  if has_apt || [[ ! -e $root/build/bin/mnist_train || $preset == test ]]; then
    install_packages "${packages[@]}" || say "Trying to build with what is there."
  fi
  mkdir -p "$root/build"
  (
    set -o pipefail
    if command -v flock >/dev/null; then flock 9; fi
    configure "$preset" && cmake --build "$root/build" --target "$target" | show_progress
  ) 9>"$root/build/.lock" || {
    say "The build failed; docs/building.md lists what it needs."
    explain_old_system
    return 1
  }
}

# Prints "NAME: REASON" for each test that the last `run_tests` in a build folder did not run.
skipped_tests() {
  awk '
    function unescape(text) {
      gsub(/&lt;/, "<", text); gsub(/&gt;/, ">", text); gsub(/&quot;/, "\"", text)
      gsub(/&amp;/, "\\&", text)
      return text
    }
    /^\t<testcase / {
      split($0, fields, "\""); name = fields[2]
      skipped = /status="(notrun|disabled)"/; reason = ""; last = "no reason given"
      next
    }
    /^\t<\/testcase>/ && skipped { print unescape(name ": " (reason == "" ? last : reason)) }
    { gsub(/^\t*<system-out>|<\/system-out>$/, "") }
    follows_skip && !/^\[ +SKIPPED/ { reason = $0 }
    { follows_skip = /: Skipped$/ }
    /^[^\t[]/ { last = $0 }
  ' "$1/test-results.xml"
}

# Usage: run_tests BUILD_FOLDER [ctest's options]. Ends by saying what was skipped, and why.
run_tests() {
  local folder=$1 status=0 skipped
  shift
  rm -f "$folder/test-results.xml"
  ctest --test-dir "$folder" --parallel "$cores" --output-on-failure --no-tests=error --progress \
    --test-output-size-passed 100000 --output-junit "$folder/test-results.xml" "$@" || status=$?
  if [[ -f $folder/test-results.xml ]]; then
    skipped=$(skipped_tests "$folder")
    if [[ -z $skipped ]]; then
      printf '\nNo test was skipped.\n'
    else
      printf '\nSkipped, and why:\n  %s\n' "${skipped//$'\n'/$'\n  '}"
    fi
  fi
  return "$status"
}
