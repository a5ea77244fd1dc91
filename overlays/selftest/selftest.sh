# nixgen-selftest. The build puts before this the image's facts (probe, cuda, targets, torch and nccl,
# each empty where it does not apply), and the functions that `library_checks` lists.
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

if [[ $cuda ]]; then check_gpus; else say skip driver "the image has no CUDA" && with_gpu=''; fi
for check in "${library_checks[@]}"; do "$check"; done
[[ $torch ]] && check_torch
exit $failed
