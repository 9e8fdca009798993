#!/bin/bash
# Follows the manual as a reader would. `follow` runs a page's own text, and the rest is what the page
# takes for granted. It fails if a block of commands is left out.
set -euo pipefail
followed=()

# Prints a page's `sh` blocks, each ended by a NUL.
blocks() {
  awk '/^ *```sh$/ { indent = index($0, "`"); next }
       indent && /^ *```$/ { indent = 0; printf "%c", 0 }
       indent { print substr($0, indent) }' "$1"
}

# Runs the block that has the given text.
follow() {
  local block
  while IFS= read -rd '' -u 3 block; do
    if [[ $block == *"$2"* ]]; then
      printf '\n== %s, at %ss\n%s' "$1" "$SECONDS" "$block"
      followed+=("$block")
      eval "${block//registry.example.com/$REGISTRY}"
      return
    fi
  done 3< <(blocks "$1")
  echo "$1 has no block with: $2"
  return 1
}

is_followed() {
  local block
  for block in "${followed[@]}"; do [[ $block == "$1" ]] && return; done
  return 1
}

# `cargo xtask` would only build this program and run it, and a release build takes minutes.
cargo() {
  HOME=$BUILD_HOME release "$2" --profile="$PROFILE" "${@:3}"
}

# What kind does for its nodes.
provide_kind() {
  mkdir bin
  # shellcheck disable=SC2016
  printf '#!/bin/bash\n[ "$1" = version ] || %s "${@: -1}"\n' "$SCANMILL_TEST_LOAD_IMAGE" >bin/kind
  chmod +x bin/kind
  cp "$KUBECONFIG" kind.kubeconfig
  KUBECONFIG=kind.kubeconfig kubectl config rename-context "$(kubectl config current-context)" kind-tour
}

no_request_was_forbidden() {
  grep -q system:serviceaccount:scanmill-system:scanmill "$AUDIT_LOG"
  if grep '"code":403' "$AUDIT_LOG"; then return 1; fi
}

# The node has no provisioner, and the kubelet would make a host path for root alone.
provide_volume() {
  kubectl apply -f - <<EOF
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: $1, name: scanmill-store}
  hostPath: {path: /var/lib/$1, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Pod
metadata: {name: $1}
spec:
  restartPolicy: OnFailure
  securityContext: {runAsUser: 0}
  volumes: [{name: data, hostPath: {path: /var/lib/$1, type: DirectoryOrCreate}}]
  containers:
  - {name: chown, image: 'localhost/busybox:test', command: [chown, '65532', /data], volumeMounts: [{name: data, mountPath: /data}]}
EOF
  kubectl wait "pod/$1" --for='jsonpath={.status.phase}=Succeeded' --timeout=3m
}

provide_monitoring_kinds() {
  local kind
  for kind in ServiceMonitor PrometheusRule; do
    kubectl apply -f - <<EOF
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind,,}s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  names: {kind: $kind, plural: ${kind,,}s}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
EOF
  done
  kubectl wait crd --all --for=condition=Established
}

first_yaml() {
  awk '/^```yaml$/ { on = 1; next } on && /^```$/ { exit } on' "$1"
}

rolled_out() {
  kubectl rollout status deployment -n scanmill-system --timeout=4m
}

# The tutorial switches its context's namespace, so it gets a kubeconfig of its own.
tutorial() {
  KUBECONFIG=$PWD/tutorial.kubeconfig follow docs/tutorial.md "$1"
}

follow README.md 'scanmill run'
follow docs/cli.md 'scanmill run'
grep -q '<html' report.html
follow docs/ci.md 'cp examples'
follow docs/ci.md --findings-file
follow docs/ci.md --baseline
first_yaml docs/ci.md >exceptions.yaml
follow docs/ci.md 'scans.yaml --exceptions'
rm report.html
follow docs/ci.md '-o sarif'
grep -q '"runs"' findings.sarif
grep -q '<html' report.html

provide_volume scanmill-system
follow README.md 'cargo xtask install'
kubectl get clusterparsedefinition/nmap-xml

cp "$KUBECONFIG" tutorial.kubeconfig
tutorial 'kubectl create namespace'
tutorial 'scanmill scan'
tutorial 'kubectl delete scan'
tutorial 'kind: ScheduledScan'
tutorial 'scanmill trigger'
tutorial '# what is open now'
tutorial 'The gate failed' >gate.log
grep -x 'The gate failed with exit code 3' gate.log
tutorial 'scanmill accept'
tutorial 'The gate passed'

follow docs/install.md 'cargo xtask images'
follow docs/install.md 'kubectl create namespace scans'
follow docs/scanners.md 'kubectl apply'

first_yaml docs/scans.md | kubectl apply -f -
kubectl apply -f examples/cascade.yaml -f examples/schedule.yaml
follow docs/scans.md 'kubectl wait'
kubectl wait scan/web scan/nmap-ports --for=condition=Complete --timeout=3m
scanmill trigger nmap-nightly --wait -o json >accepted.json
follow docs/cli.md 'scanmill logs'
follow docs/runners.md 'kubectl patch'
[[ $(kubectl get scan quick -o 'jsonpath={.status.runner.outcome}') == Succeeded ]]
follow docs/cli.md 'scanmill scan'
kubectl label scan web team=web
follow docs/cli.md 'scanmill findings'
grep -q 'Open Port' findings.sarif
follow docs/findings.md --field
follow docs/cli.md 'scanmill rerun'
grep -q '<nmaprun' nmap.xml
follow docs/ci.md scanmill.dev/series
follow docs/open-findings.md 'kubectl get series'
kubectl wait scans --all --for=condition=Finished --timeout=3m
follow docs/open-findings.md --new-since
follow docs/exceptions.md 'kubectl get findingexceptions'
first_yaml docs/exceptions.md | kubectl apply -f -
follow docs/ci.md --dry-run
scanmill findings accepted.json --exceptions exceptions.yaml
follow docs/guard-rails.md 'scanmill validate'

kubectl create namespace team-a
first_yaml docs/discovery.md | kubectl apply -f -
follow docs/discovery.md 'kubectl get ur'
follow docs/discovery.md 'kubectl annotate'
follow docs/discovery.md 'kubectl create role'
kubectl delete discoverypolicy images
follow docs/security.md 'kubectl create rolebinding'

provide_monitoring_kinds
follow docs/operations.md 'helm upgrade'
follow docs/operations.md 'rollout restart'
rolled_out
follow docs/backup.md 'kubectl get'
no_request_was_forbidden
provide_kind
KUBECONFIG=$PWD/kind.kubeconfig PATH=$PWD/bin:$PATH cargo xtask install
scanmill findings web
follow docs/operations.md 'helm uninstall'
[[ -z $(kubectl get clusterscantypes --output=name) ]]
follow docs/install.md --create-namespace
helm uninstall scanmill -n scanmill-system --wait
follow docs/install.md 'store.existingSecret'
helm uninstall scanmill -n scanmill-system --wait
follow docs/operations.md 'scanmill uninstall'
follow docs/operations.md 'kubectl delete'

kubectl patch persistentvolume scanmill-system --type=json -p '[{"op": "remove", "path": "/spec/claimRef/uid"}]'
follow docs/install.md deploy/scanmill.yaml
rolled_out

# Every object and key is gone by now, and only the volume is left.
until kubectl create --dry-run=server -f examples/schedule.yaml; do sleep 1; done
follow docs/backup.md 'kubectl patch'
kubectl wait scans --all --all-namespaces --for=condition=Finished --timeout=3m
kubectl wait scan/web --for=condition=Restored --timeout=0s
scanmill findings web scheduledscan/nmap-nightly
[[ -z $(kubectl get jobs --selector=team=web --output=name) ]]
tutorial 'kubectl delete namespace'

# Left out: building and testing, servers that never end, and steps that need secureCodeBox.
for page in README.md docs/*.md; do
  while IFS= read -rd '' block; do
    if ! is_followed "$block" && [[ ! $block =~ cargo\ |scanmill\ operator|securecodebox-system ]]; then
      printf '%s has commands that this tour does not run:\n%s' "$page" "$block"
      exit 1
    fi
  done < <(blocks "$page")
done
