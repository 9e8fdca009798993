# parameters: [] or [--targets=node]. A Scan's nodeSelector chooses the node.
# It reads the node's processes and files as root, so its namespace must allow Pod Security `privileged`.
apiVersion: execution.securecodebox.io/v1
kind: ScanType
metadata:
  name: kube-bench
spec:
  extractResults:
    type: kube-bench-json
    location: /home/securecodebox/kube-bench-results.json
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          hostPID: true
          securityContext:
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: kube-bench
              image: docker.io/aquasec/kube-bench:v0.15.6
              command:
                - kube-bench
                - run
                - --json
                - --outputfile=/home/securecodebox/kube-bench-results.json
              resources:
                requests:
                  cpu: 100m
                  memory: 64Mi
                limits:
                  cpu: "1"
                  memory: 256Mi
              securityContext:
                allowPrivilegeEscalation: false
              volumeMounts:
                - {name: var-lib-kubelet, mountPath: /var/lib/kubelet, readOnly: true}
                - {name: var-lib-etcd, mountPath: /var/lib/etcd, readOnly: true}
                - {name: etc-kubernetes, mountPath: /etc/kubernetes, readOnly: true}
                - {name: etc-systemd, mountPath: /etc/systemd, readOnly: true}
                - {name: lib-systemd, mountPath: /lib/systemd, readOnly: true}
                - {name: etc-cni, mountPath: /etc/cni/net.d, readOnly: true}
          volumes:
            - {name: var-lib-kubelet, hostPath: {path: /var/lib/kubelet}}
            - {name: var-lib-etcd, hostPath: {path: /var/lib/etcd}}
            - {name: etc-kubernetes, hostPath: {path: /etc/kubernetes}}
            - {name: etc-systemd, hostPath: {path: /etc/systemd}}
            - {name: lib-systemd, hostPath: {path: /lib/systemd}}
            - {name: etc-cni, hostPath: {path: /etc/cni/net.d}}
