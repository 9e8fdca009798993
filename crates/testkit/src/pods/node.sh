#!/bin/bash
# Runs containerd, the kubelet and kube-proxy in namespaces and cgroups of their own. Started by node.rs as
#   node.sh start|sweep TEST_PID
# Killing it ends its PID namespace, and with that every pod and every mount.
set -euo pipefail
shopt -s nullglob
stage=$1 test_pid=$2

# The folder of this process's cgroup in each hierarchy.
own_cgroups() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "/sys/fs/cgroup/${controllers:-unified}${path%/}"
  done </proc/self/cgroup
}

# Removes the cgroups of test processes that have ended. The kernel refuses while one is in use.
remove_abandoned_cgroups() {
  local parent cgroup status=0
  for parent in $(own_cgroups); do
    for cgroup in "$parent"/scanmill-node-*; do
      if [ ! -d "/proc/${cgroup##*-}" ]; then
        find "$cgroup" -depth -type d -exec rmdir {} + || status=1
      elif [ "${cgroup##*-}" = "$test_pid" ]; then
        status=1
      fi
    done
  done
  return $status
}

# Children of the caller's cgroups, so that the caller's limits still hold.
join_new_cgroups() {
  local parent cgroup file
  for parent in $(own_cgroups); do
    cgroup=$parent/scanmill-node-$test_pid
    mkdir -p "$cgroup"
    if [[ $parent = /sys/fs/cgroup/cpuset* ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$cgroup/$file"; done
    fi
    echo $$ >"$cgroup/cgroup.procs"
  done
}

# A read-only /sys whose cgroup mounts show only our own cgroups.
mount_sys() {
  local controllers dir
  umount --recursive --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    dir=${controllers#name=}
    dir=/sys/fs/cgroup/${dir:-unified}
    mkdir "$dir"
    case $controllers in
      '') mount -t cgroup2 cgroup2 "$dir" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$dir" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$dir" ;;
    esac
  done </proc/self/cgroup
}

# The kubelet insists on values for the whole machine. It is shown plain files, and the real ones stay as they are.
protect_sysctls() {
  local setting file
  mount --bind /proc/sys/net /proc/sys/net # These belong to our network, and stay writable.
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp /run/sysctl.XXXX)
    echo "${setting#*=}" >"$file"
    mount --bind -o ro "$file" "/proc/sys/${setting%=*}"
  done
}

isolate() {
  hostname "$NODE_NAME"
  mount --no-mtab -t tmpfs tmpfs /run
  mount_sys
  protect_sysctls
  mount --bind /dev/null /dev/kmsg
  mkdir -p var/lib var/log
  mount --bind var/lib /var/lib
  mount --bind var/log /var/log
  mount --make-rshared / # For volumes. The link to the machine's mounts is already cut.
}

run_daemons() {
  containerd --config containerd.toml --log-level warn &
  until [ -S containerd.sock ]; do sleep 0.05; done
  # The kubelet would try to pull a missing sandbox image, whatever the pull policy.
  ctr --address containerd.sock --namespace k8s.io images import "$PAUSE_ARCHIVE"
  kubelet --config kubelet.json --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP" &
  kube-proxy --config kube-proxy.json &
  wait -n
}

case $stage in
  start)
    remove_abandoned_cgroups || true
    join_new_cgroups
    exec unshare --mount --propagation private --pid --cgroup --uts --ipc --fork --kill-child --mount-proc \
      bash "$0" inside "$test_pid"
    ;;
  inside)
    [ $$ = 1 ] || { echo "not in fresh namespaces" >&2 && exit 1; }
    isolate
    run_daemons
    ;;
  sweep)
    read -r _ || true # Returns when the test process ends.
    for _ in {1..120}; do
      sleep 0.5
      if remove_abandoned_cgroups; then break; fi
    done
    ;;
esac
