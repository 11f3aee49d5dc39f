apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
  labels: {knowtree/role: console}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: console, knowtree/role: console}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, console]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/name: console}
  ports:
    - {name: https, port: 8470}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: console
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: console}
