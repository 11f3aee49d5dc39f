apiVersion: apps/v1
kind: Deployment
metadata:
  name: belief
  labels: {knowtree/role: service}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: belief}
  template:
    metadata:
      labels: {app.kubernetes.io/name: belief, knowtree/role: service}
    spec:
      containers:
        - name: knowtree
          image: knowtree
          args: [run, belief]
          env:
            - {name: KNOWTREE_CACHE_MB, value: "1500"}
            # Ingest calls the replica that holds a student's partition.
            - name: KNOWTREE_ADVERTISED_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2560Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: belief
spec:
  selector: {app.kubernetes.io/name: belief}
  ports:
    - {name: https, port: 8470}
    - {name: grpc, port: 8471}
---
apiVersion: v1
kind: Service
metadata:
  name: belief-grpc
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: belief}
  ports:
    - {name: grpc, port: 8471}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belief
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: belief}
