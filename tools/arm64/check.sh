# shellcheck shell=bash disable=SC2154
# Sourced by tools/release_check: the arm64 build, run under qemu-user.

# shellcheck source=tools/arm64/build.sh
source tools/arm64/build.sh

# Runs a command for which arm64 programs start under $scratch/qemu, and so do those that they start.
# The kernel is told so in namespaces of the command's own, so the machine is left as it was.
on_arm64() {
  local elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  # Not as root, since tests that run as root change to users that the namespace lacks.
  # shellcheck disable=SC2016
  unshare --map-root-user --mount bash -c 'formats=/proc/sys/fs/binfmt_misc
    mount -t binfmt_misc none $formats && printf %s "$0" >$formats/register &&
      exec unshare --map-user=1000 --map-group=1000 "$@"' ":arm64:M::$elf:$mask:$scratch/qemu:" "$@"
}

# Usage: stage_jetson FOLDER. JetPack 5.1 on an Orin, with the emulator for NVIDIA's libraries and
# the archive unpacked. It has no arm64 glibc or libstdc++ but the archive's.
stage_jetson() {
  local jetson=$1 file name
  local system=$jetson/usr/lib/aarch64-linux-gnu toolkit=$jetson/usr/local/cuda-11.4
  mkdir -p "$system/tegra" "$toolkit/targets/aarch64-linux/lib" "$jetson$scratch" \
    "$jetson"/{etc,opt,proc/device-tree,proc/self,proc/sys/kernel,var/lib/dpkg/info}
  cp "$(type -P qemu-aarch64)" "$jetson$scratch/qemu"
  ldd "$jetson$scratch/qemu" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$jetson"

  echo '# R35 (release), REVISION: 3.1, BOARD: t186ref, EABI: aarch64' >"$jetson/etc/nv_tegra_release"
  printf 'ID=ubuntu\nID_LIKE=debian\n' >"$jetson/etc/os-release"
  echo 5.10.104-tegra >"$jetson/proc/sys/kernel/osrelease"
  printf 'nvidia,p3737-0000+p3701-0000\0nvidia,tegra234\0' >"$jetson/proc/device-tree/compatible"
  printf 'Jetson AGX Orin\0' >"$jetson/proc/device-tree/model"
  echo /usr/lib/aarch64-linux-gnu/libcudnn.so.8 >"$jetson/var/lib/dpkg/info/libcudnn8.list"
  ln -s "$arm64_home/bin/convoy" "$jetson/proc/self/exe"
  ln -s cuda-11.4 "$jetson/usr/local/cuda"
  ln -s targets/aarch64-linux/lib "$toolkit/lib64"
  cp "$arm64_sysroot/lib/aarch64-linux-gnu/libz.so.1" "$system"
  for file in "$arm64_build"/emulator/cudnn8/*; do
    case ${file##*/} in
      libcuda.*) name=$system/tegra/${file##*/}.1 ;;
      libcudnn*) name=$system/${file##*/}.6.0 ;;
      *) name=$toolkit/lib64/${file##*/}.6.6.84 ;;
    esac
    cp "$file" "$name"
    ln -s "${name##*/}" "${name%/*}/${file##*/}"
  done
  tar -xf "$arm64_archive" -C "$jetson${arm64_home%/*}" --no-same-owner
  cp -RL "$CONVOY_DATA/mnist" "$jetson/data"
}

# The unmodified programs, with no variable to tell them where anything is.
check_jetson() {
  local jetson=$scratch/jetson
  stage_jetson "$jetson"
  # Usage: on_jetson EXIT_STATUS PROGRAM [ARGUMENT...]
  on_jetson() {
    local status=0
    on_arm64 unshare --map-root-user env -i QEMU_CPU=cortex-a76 "QEMU_PAGESIZE=${page:-4096}" \
      CONVOY_OFFLINE=1 "CONVOY_EMULATOR_FAIL=${failing:-}" \
      CONVOY_EMULATOR_{CAPABILITY=8.7,DRIVER_VERSION=11040,CUDNN_VERSION=8.6.0} \
      /usr/sbin/chroot "$jetson" "$arm64_home/bin/$2" "${@:3}" >"$scratch/said" 2>&1 || status=$?
    cat "$scratch/said"
    ((status == $1)) || fail "${*:2} exited with $status, not $1."
  }
  said() { grep -qE -- "$1" "$scratch/said" || fail "That lacks '$1'."; }
  local train=(mnist_train --data /data --epochs 1 --limit 8 --test-limit 2 --batch-size 4)

  on_jetson 0 convoy doctor
  said '^Driver +ok .*/usr/lib/aarch64-linux-gnu/tegra/libcuda.so'
  said '^cuDNN +ok +8.6.0 .*/usr/lib/aarch64-linux-gnu/libcudnn.so.8'
  said '^cuBLAS +ok .*/usr/local/cuda'
  said '^Trial +ok'
  page=65536 on_jetson 0 "${train[@]}" --device gpu --require-gpu
  said 'Training on GPU 0, Convoy GPU emulator.*cuDNN 8.6.0'
  local result
  result=$(grep -o 'test loss [0-9]*[.][0-9][0-9][0-9]' "$scratch/said")

  # "No algorithm worked": the cause, its fix, and the same training all the same.
  page=16384 failing=cudnnConvolutionForward on_jetson 0 "${train[@]}" --device gpu \
    --gpu-kernels cudnn --explain --json /run.json
  said 'cuDNN 8.6.0 loads, but failed'
  said 'apt install --reinstall libcudnn8'
  said 'with NEON, each taking'
  said 'fused Winograd forward'
  said "$result"
  grep -q 'Jetson AGX Orin' "$jetson/run.json" || fail "The run record does not name the board."
  failing=cudnnConvolutionForward on_jetson 0 "${train[@]}" --require-gpu
  said "Training on GPU 0.*Convoy's own kernels"
  said "$result"
}

# Usage: passes_on_arm64 PROGRAM FILTER [ARGUMENT...]. No test may skip.
passes_on_arm64() {
  quietly on_arm64 "$arm64_build/$1" "--gtest_filter=$2" "${@:3}"
  if grep -F '[  SKIPPED ]' "$scratch/output" >&2; then fail "These should not have been skipped."; fi
  printf '%-24s' "$1"
  grep '^\[  PASSED  \] [1-9]' "$scratch/output" || fail "It ran no test."
}

check_arm64() {
  has_gpu_headers || fail "This check needs the headers of CUDA and cuDNN 9, for the emulator."
  [[ -d ${CONVOY_DATA:-/nonexistent}/mnist && -d $CONVOY_DATA/keras ]] ||
    fail "This check needs mnist/ and keras/ in CONVOY_DATA."
  on_arm64 true || fail "This check needs user namespaces, and Linux 6.7 for binfmt_misc in them."
  build_arm64 convoy_programs convoy-conformance {data,engine,files,loader,models}_test
  # A Raspberry Pi 4's core has the first arm64 instruction set, so nothing later may be assumed.
  printf '#!/bin/sh\nexec %q -cpu cortex-a72 -L %q "$@"\n' "$(type -P qemu-aarch64)" "$arm64_sysroot" \
    >"$scratch/qemu"
  chmod +x "$scratch/qemu"

  CONVOY_SIMD=neon passes_on_arm64 bin/convoy-conformance '*/cpu_3_threads' --device cpu
  passes_on_arm64 tests/engine_test '*'
  passes_on_arm64 tests/files_test '-KilledRun.*' # It trains for minutes here.
  passes_on_arm64 tests/data_test '*'
  # These would test qemu. It keeps memory for every thread that has ended, ignores a limit on the
  # address space, aborts on a thread that starts after a fork, and takes a minute for a large sample.
  passes_on_arm64 tests/models_test '-*MemoryAndThreadsStayFlat*:Memory.*:*AfterAFork*:SlowModel.*'
  # The rest start many processes each, and know nothing of the processor.
  passes_on_arm64 tests/loader_test 'Headers.*:*Jetson*:*BareName*:*Processor*:*RuntimeIsTooOld*'
  pack_arm64
  check_jetson
}
