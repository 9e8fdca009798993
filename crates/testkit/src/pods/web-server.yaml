apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: httpd
      image: IMAGE
      command: [sh, -c, echo hello >/tmp/index.html && exec httpd -f -p 8080 -h /tmp]
---
# Ready once DNS and the Service lead from another pod to the server.
apiVersion: v1
kind: Pod
metadata: {name: web-client}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: client
      image: IMAGE
      command: [sleep, "2147483647"]
      startupProbe:
        exec: {command: [wget, -q, -O-, "http://web"]}
        periodSeconds: 1
        timeoutSeconds: 3
        failureThreshold: 300
