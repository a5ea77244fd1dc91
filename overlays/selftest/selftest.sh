# nixgen-selftest. The build puts the image's facts before this, each empty where it does not apply:
# probe, cuda, targets, torch, nccl, plugin, libfabric, providers, openmpi.
set -uo pipefail

with_gpu=1 with_efa=1 failed=0
for option; do
  case $option in
    --no-gpu) with_gpu='' with_efa='' ;;
    --no-efa) with_efa='' ;;
    *)
      echo "Usage: nixgen-selftest [--no-gpu] [--no-efa]"
      echo "Checks that what the manifest asks for works here, and exits 1 if it does not."
      echo "--no-gpu skips all that needs a GPU or an EFA device, and --no-efa only the latter."
      [[ $option == -h || $option == --help ]] && exit 0 || exit 2
      ;;
  esac
done

say() { printf '%-5s %-10s %s\n' "$@"; }
fail() { say FAIL "$@"; failed=1; }

# Runs a command, and keeps its output in $output and the last line of that in $last.
ask() {
  output=$(timeout 120 "$@" 2>&1)
  local status=$?
  last=$(grep '[[:alnum:]]' <<<"$output" | tail -n 1)
  return $status
}

# Machine code runs on later GPUs of its own generation; PTX on all later ones.
is_compiled_for() {
  local gpu=$1 target number
  for target in $targets; do
    number=${target//[^0-9]/}
    case $target in
      *a) ((number == gpu)) ;;
      sm_* | *f) ((number <= gpu && number / 10 == gpu / 10)) ;;
      *) ((number <= gpu)) ;;
    esac && return
  done
}

check_gpus() {
  [[ $with_gpu ]] || { say skip driver "--no-gpu"; return; }
  if ! ask "$probe" gpus; then
    fail driver "$last. Start the container with a GPU, or pass --no-gpu."
    with_gpu=''
    return
  fi
  local newest=${output%%$'\n'*} major minor name
  if ((${newest%.*} < ${cuda%%.*})); then
    fail driver "it serves CUDA up to $newest, and the image has $cuda"
  else
    say ok driver "it serves CUDA up to $newest"
  fi
  while read -r major minor name; do
    if [[ ! $targets ]] || is_compiled_for "$major$minor"; then
      say ok gpu "$name, arch $major.$minor${targets:+, among $targets}"
    else
      fail gpu "$name has arch $major.$minor, but the image was compiled for $targets"
    fi
  done < <(tail -n +2 <<<"$output")
}

check_nccl() {
  if ! ask "$probe" nccl; then
    fail nccl "$last"
  elif [[ $last != *" $nccl/"* ]]; then
    fail nccl "the loader finds $last, not the pinned one in $nccl"
  else
    say ok nccl "$last"
  fi
  [[ $with_gpu ]] || return
  if NCCL_DEBUG=WARN NCCL_DEBUG_FILE=/dev/stderr ask "$probe" allreduce; then
    say ok allreduce "$(grep 'values are right' <<<"$output"), on one GPU"
  else
    fail allreduce "$last. Run \`NCCL_DEBUG=INFO $probe allreduce\` for more."
  fi
}

# torch's own answer is the version that it was compiled with, so this asks the process.
check_torch() {
  if ! ask "$torch" -W ignore -c '
import ctypes, torch
files = sorted({line.split()[-1] for line in open("/proc/self/maps") if "/libnccl.so" in line})
def version(file):
    code = ctypes.c_int()
    ctypes.CDLL(file).ncclGetVersion(ctypes.byref(code))
    major, rest = divmod(code.value, 1000 if code.value < 10000 else 10000)
    return "%d.%d.%d" % (major, rest // 100, rest % 100)
loaded = " and ".join("NCCL %s from %s" % (version(file), file) for file in files)
print(torch.__version__, "loads", loaded or "no NCCL library")
'; then
    fail torch "$last"
  elif [[ $last == *" and "* || $nccl && $last == *" from "* && $last != *" $nccl/"* ]]; then
    fail torch "$last; it should load the pinned one alone"
  else
    say ok torch "$last"
  fi
}

check_libfabric() {
  local provider missing=''
  ask "$libfabric/bin/fi_info" -l
  for provider in $providers; do
    grep -qE "^(ofi_)?$provider:" <<<"$output" || missing+=" $provider"
  done
  [[ $missing ]] && fail libfabric "it lacks$missing: $last" || say ok libfabric "$providers"
  [[ " $providers " == *" efa "* ]] || return
  if [[ ! $with_efa ]]; then
    say skip efa "no device is looked for"
  elif ask "$libfabric/bin/fi_info" -p efa; then
    say ok efa "$(grep -m1 -o 'domain: .*' <<<"$output")"
  elif [[ $plugin ]]; then
    fail efa "no device, so NCCL would take sockets. Pass in /dev/infiniband, or pass --no-efa."
  else
    say skip efa "no device"
  fi
}

check_plugin() {
  if ! ask "$probe" open libnccl-net.so; then
    fail plugin "$last"
  elif [[ $last != "$plugin/"* ]]; then
    fail plugin "NCCL would load $last, not the pinned one in $plugin"
  else
    say ok plugin "$last"
  fi
}

check_mpi() {
  ask "$openmpi/bin/ompi_info" --parsable --all
  local description
  description="OpenMPI $(sed -n 's/^ompi:version:full://p' <<<"$output")"
  grep -q 'mpi_built_with_cuda_support:value:true' <<<"$output" && description+=", CUDA-aware"
  grep -q '^mca:mtl:ofi:' <<<"$output" && description+=", on libfabric"
  if ask "$openmpi/bin/mpirun" --host localhost:2 --oversubscribe -n 2 echo started &&
    (($(grep -c '^started$' <<<"$output") == 2)); then
    say ok mpi "$description; mpirun starts two ranks"
  else
    fail mpi "$description; mpirun cannot start two ranks: $last"
  fi
}

if [[ $cuda ]]; then check_gpus; else say skip driver "the image has no CUDA" && with_gpu=''; fi
[[ $nccl && $probe ]] && check_nccl
[[ $torch ]] && check_torch
[[ $libfabric ]] && check_libfabric
[[ $plugin ]] && check_plugin
[[ $openmpi ]] && check_mpi
exit $failed
