apiVersion: apps/v1
kind: Deployment
metadata:
  name: training
  labels: {knowtree/role: service}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: training}
  template:
    metadata:
      labels: {app.kubernetes.io/name: training, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree-training
          args: [run, training]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 6Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: training
spec:
  selector: {app.kubernetes.io/name: training}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: training-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: training}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: training
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: training}
