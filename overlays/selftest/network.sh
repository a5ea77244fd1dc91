# Whether NCCL reaches EFA. Wherever that fails, it takes sockets without a word.

takes_sockets() { fail "$1" "NCCL would not use EFA, but sockets: $2"; return 1; }

# From the first of the places that NCCL reads, in its order.
nccl_setting() {
  [[ -v $1 ]] && echo "${!1}" && return
  sed -n "s/^$1=//p" "${NCCL_CONF_FILE:-$(echo ~)/.nccl.conf}" /etc/nccl.conf 2>/dev/null | head -n 1
}

# The pinned NCCL or a wheel's. There is none to name if torch has it linked in.
nccl_library() {
  compgen -G "${nccl:-$python/lib/python3*/site-packages/nvidia/nccl}/lib/libnccl.so.2" | head -n 1
}

plugin_interfaces() { grep -aoE 'ncclNetPlugin_v[0-9]+' "$1" | sort -u; }

# Opens the plugin under the names that NCCL would try, and leaves its path in $last.
open_plugin() {
  local name
  [[ $1 ]] || { ask "$probe" open libnccl-net.so; return; }
  for name in ${1//,/ }; do
    [[ $name == *.so* ]] || name=libnccl-net-$name.so
    ask "$probe" open "$name" && return
  done
}

check_plugin() {
  local pinned=$1 chosen='' library
  [[ ! $expects_efa ]] || chosen=$(nccl_setting NCCL_NET_PLUGIN)
  library=$(nccl_library)
  if ! open_plugin "$chosen"; then
    takes_sockets plugin "${chosen:+NCCL_NET_PLUGIN is $chosen, and }$last"
  elif [[ $last != "$pinned/"* ]]; then
    fail plugin "NCCL would load $last, not the pinned one in $pinned"
    return 1
  elif [[ $library ]] && ! grep -qxFf <(plugin_interfaces "$library") <(plugin_interfaces "$last"); then
    takes_sockets plugin "$library has dropped the interfaces of $last. Pin a newer plugin."
  else
    say ok plugin "$last"
  fi
}

# FI_PROVIDER lists the providers to use, or after a ^ those not to.
allows_efa_provider() {
  local providers=${FI_PROVIDER:-efa} is_listed=0
  [[ ,${providers#^}, == *,[Ee][Ff][Aa],* ]] && is_listed=1
  if [[ $providers == ^* ]]; then ((!is_listed)); else ((is_listed)); fi
}

check_network() {
  local library network provider reason
  library=$(nccl_library) network=$(nccl_setting NCCL_NET)
  if [[ ! $expects_efa ]]; then
    say skip network "--no-efa"
  elif [[ ${network,,} == socket || ${network,,} == ib ]]; then
    fail network "NCCL would not use EFA, as NCCL_NET is $network"
  elif ! allows_efa_provider; then
    takes_sockets network "FI_PROVIDER is $FI_PROVIDER, which leaves out efa"
  elif [[ ! $with_gpu || ! $library ]]; then
    say skip network "its settings allow EFA, but NCCL was not started"
  else
    NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET NCCL_DEBUG_FILE=/dev/stderr \
      ask "$probe" start-nccl "$library"
    local status=$?
    network=$(sed -n 's/.*Using network //p' <<<"$output" | head -n 1)
    provider=$(sed -nE 's/.*Selected [Pp]rovider is ([^ ,]+).*/\1/p' <<<"$output" | head -n 1)
    # The plugin's first warning has the cause, and its later ones only the consequences.
    reason=$(grep -m 1 -oE 'WARN .*' <<<"$output" || grep -oE 'NET/(OFI|Plugin).*' <<<"$output" | tail -n 1)
    if [[ $network == Socket || $network == IB ]]; then
      takes_sockets network "it chose $network${reason:+, after: $reason}"
    elif ((status)) || [[ ! $network ]]; then
      fail network "NCCL did not start: ${reason:-$last}"
    elif [[ ${provider:-efa} != efa* ]]; then
      takes_sockets network "the plugin chose libfabric's provider $provider"
    else
      say ok network "NCCL uses $network${provider:+, with the provider $provider}"
    fi
  fi
}
