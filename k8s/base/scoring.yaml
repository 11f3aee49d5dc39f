apiVersion: apps/v1
kind: Deployment
metadata:
  name: scoring
  labels: {knowtree/role: service}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: scoring}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scoring, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, scoring]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: scoring
spec:
  selector: {app.kubernetes.io/name: scoring}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: scoring-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: scoring}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scoring
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: scoring}
