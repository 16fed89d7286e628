# shellcheck shell=bash
# Sourced by .ci/run and tools/release_check: the checks that they share.

# shellcheck source=tools/scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

export CONVOY_OFFLINE=1
if [[ -n ${CONVOY_DATA:-} ]]; then
  CONVOY_DATA=$(readlink -m -- "$CONVOY_DATA")
elif [[ -d $root/../shared/data ]]; then
  CONVOY_DATA=$(readlink -f -- "$root/../shared/data")
  export CONVOY_DATA
fi
cd "$root" || exit

# No check reads or fills the user's cache.
scratch=$(mktemp -d)
export XDG_CACHE_HOME=$scratch/cache
timings=''
current_stage=''

finish_checks() {
  local status=$?
  rm -rf "$scratch"
  [[ -z $timings ]] || printf '\n%s%6d s  in all\n' "$timings" "$SECONDS"
  [[ -z $current_stage ]] || say "FAILED: $current_stage"
  exit "$status"
}
trap finish_checks EXIT

fail() {
  say "$*"
  exit 1
}

# Usage: run_stages "ALL NAMES" [NAME...]. Runs the function check_NAME for each, or else for all.
run_stages() {
  local known=$1 name start
  shift
  local names=("$@")
  (($#)) || read -ra names <<<"$known"
  for name in "${names[@]}"; do
    [[ " $known " == *" $name "* ]] || fail "'$name' is not one of: $known"
  done
  for name in "${names[@]}"; do
    printf '\n=== %s\n' "$name"
    current_stage=$name start=$SECONDS
    "check_$name"
    timings+=$(printf '%6d s  %s' $((SECONDS - start)) "$name")$'\n'
    current_stage=''
  done
}

# Shows a command's output only if it fails.
quietly() {
  "$@" >"$scratch/output" 2>&1 || {
    cat "$scratch/output" >&2
    fail "This failed: $*"
  }
}

# A test may skip only for something that this machine really lacks, or for a second argument.
expect_only_fair_skips() {
  local fair="no NVIDIA GPU works|needs Keras${2:+|$2}" skipped
  [[ -f ${CONVOY_DATA:-/nonexistent}/mnist/train-images-idx3-ubyte.gz ]] || fair+='|CONVOY_DATA'
  [[ -d ${CONVOY_DATA:-/nonexistent}/keras ]] || fair+='|CONVOY_DATA.*keras|keras.*CONVOY_DATA'
  grep -q avx512_bf16 /proc/cpuinfo || fair+='|processor with bfloat16'
  { command -v nvcc >/dev/null && has_gpu_headers; } || fair+='|CUDA toolkit'
  command -v mpirun >/dev/null || fair+='|Open MPI'
  unshare -rm true &>/dev/null || fair+='|needs user namespaces'
  python3 -c 'import ensurepip, venv' &>/dev/null || fair+="|needs Python's venv module"
  [[ -n ${CONVOY_CUDNN_RECORD:-} || -f $root/tests/gpu_kit/cudnn-algorithms.tsv ]] ||
    fair+='|CONVOY_CUDNN_RECORD'
  skipped=$(skipped_tests "$1")
  if [[ -n $skipped ]] && grep -viE ": .*($fair)" <<<"$skipped" >&2; then
    fail "The tests above should not have been skipped here."
  fi
}

# Usage: build_and_test PRESET FOLDER [CMake's options].
build_and_test() {
  local preset=$1 folder=$root/$2
  shift 2
  quietly cmake --preset "$preset" -B "$folder" "$@"
  quietly cmake --build "$folder"
  run_tests "$folder"
  expect_only_fair_skips "$folder"
}

# Fills `units` with the lint preset's translation units, about one for each target.
list_lint_units() {
  quietly cmake --preset lint
  mapfile -t units < <(sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' build-lint/compile_commands.json | sort -u)
  ((${#units[@]})) || fail "The lint preset lists no source files."
}

# Runs clang-tidy on the units that stdin names, one to a line.
tidy_units() {
  xargs -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" clang-tidy --quiet -p build-lint 2>&1 |
    sed '/ generated\.$/d'
}

# A recent GCC and fmt, from conda-forge.
new_tools=$root/build-new-gcc-prefix
install_new_tools() {
  [[ ! -d $new_tools/include/spdlog ]] || return 0
  command -v micromamba >/dev/null || fail "This check needs micromamba, to install GCC and fmt."
  quietly micromamba create -y -p "$new_tools" -c conda-forge gxx_impl_linux-64=16.2 fmt=12.2
  # Only its headers are used, and its package would hold fmt back.
  quietly micromamba install -y -p "$new_tools" -c conda-forge --no-deps spdlog=1.17
}

# Writes a data set of 64 blank 28x28 images, for checks that must not depend on real data.
write_blank_set() {
  mkdir -p "$1"
  local split
  for split in train t10k; do
    { printf '\0\0\10\3\0\0\0\100\0\0\0\34\0\0\0\34' && head -c $((64 * 28 * 28)) /dev/zero; } |
      gzip >"$1/$split-images-idx3-ubyte.gz"
    { printf '\0\0\10\1\0\0\0\100\1' && head -c 63 /dev/zero; } >"$1/$split-labels-idx1-ubyte"
  done
}

# Usage: configure_example NAME FOLDER [CMake's options]. Uses a copy, so nothing leans on this tree.
configure_example() {
  local example=$1 folder=$2
  shift 2
  cp -R "examples/$example" "$folder"
  quietly cmake -S "$folder" -B "$folder/build" -G Ninja \
    "-DCMAKE_PROJECT_${example}_INCLUDE=$root/tests/tools/cmake/expect_parent_untouched.cmake" "$@"
}

# Usage: build_example NAME FOLDER [CMake's options].
build_example() {
  configure_example "$@"
  quietly cmake --build "$2/build"
  [[ $1 != train || -x $2/build/convoy-probe ]] || fail "The helper was not shipped."
}

without_readers=(-DCMAKE_DISABLE_FIND_PACKAGE_{CURL,JPEG,LibArchive,OpenSSL,PNG,TIFF,WebP}"=ON")

# Usage: with_fetched_convoy COMMAND..., of configure_example or build_example. The example then
# fetches Convoy's last commit, not the working tree, and finds only the core library's packages.
with_fetched_convoy() {
  "$@" "-DCONVOY_GIT_URL=file://$root" "-DCONVOY_GIT_TAG=$(git rev-parse HEAD)" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
    "${without_readers[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_{CLI11,GTest,benchmark}=ON
}

# Usage: with_pkg_config PACKAGE COMPILER ARGUMENT..., against the package in $prefix.
with_pkg_config() {
  local libraries flags
  libraries=$(dirname "$prefix"/lib*/pkgconfig)
  flags=$(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs "$1")
  # xargs reads pkg-config's escapes, as make would.
  quietly xargs "${@:2}" "-Wl,-rpath,$libraries" <<<"$flags"
}

# Builds the examples of docs/deploying.md in this new folder, against $prefix, and runs them.
use_deploy_example() {
  build_example deploy "$1" "-DCMAKE_PREFIX_PATH=$prefix" "${without_readers[@]}"
  "$1/build/classify" | tee "$1/answers"
  diff "$1/answers" - <<<$'Camera 1: lying in 50 frames\nCamera 2: upright in 50 frames'
  with_pkg_config convoy c++ -std=c++20 "$1/learn.cpp" -o "$1/learn"
  "$1/learn" "$1/build/bars.state" "$1/model" | grep -x 'Step 400' || fail "learn did not go on."
  with_pkg_config convoy-c cc -std=c99 -Wall -Wextra -Wpedantic -Werror "$1/bars.c" -o "$1/bars"
  quietly "$1/bars"
  "$1/build/bars" | grep 'The bar is upright' || fail "The C example gave the wrong answer."
}

# Installs a build, moves it, and uses it from outside. Leaves it in $prefix.
use_installed_package() {
  local place
  place=$(mktemp -d "$scratch/package XXXX")
  prefix=$place/moved
  quietly cmake --install "$1" --prefix "$place/installed"
  mv "$place/installed" "$prefix"
  if grep -rlF -e "$root" -e "$place" --include='*.cmake' --include='*.pc' "$prefix" >&2; then
    fail "The files above name the source or install folder."
  fi
  if readelf -d "$prefix"/bin/* "$1"/bin/* | grep -E 'R(UN)?PATH.*(\[:|::|:\])' >&2; then
    fail "An empty entry in a library path searches the working directory."
  fi
  write_blank_set "$place/data"
  quietly "$prefix/bin/mnist_train" --data "$place/data" --epochs 1

  build_example train "$place/core" "-DCMAKE_PREFIX_PATH=$prefix" "${without_readers[@]}"
  "$place/core/build/train_arrays"
  build_example train "$place/readers" "-DCMAKE_PREFIX_PATH=$prefix"
  "$place/readers/build/train_files" "$place/data"
  with_pkg_config convoy-data c++ -std=c++20 examples/train/train_files.cpp -o "$place/train_files"
  quietly "$place/train_files" "$place/data"
  use_deploy_example "$place/deploy"

  build_example backend "$place/backend" "-DCMAKE_PREFIX_PATH=$prefix" -DCMAKE_BUILD_TYPE=Release
  quietly "$prefix/bin/convoy-conformance" --backend-library "$place"/backend/build/*plain*.so \
    --device plain
  grep -E '^\[  PASSED  \] [1-9][0-9]' "$scratch/output"
  grep -E '^\[  SKIPPED \] [0-9]+ tests' "$scratch/output" ||
    fail "The example backend lacks BatchNorm, so the suite should have skipped some tests."
}
