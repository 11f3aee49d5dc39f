# Not for the console, which reaches neither Kafka nor Redis.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backends
spec:
  template:
    spec:
      containers:
        - name: knowtree
          envFrom:
            - configMapRef: {name: knowtree}
            - secretRef: {name: knowtree-token}
            - secretRef: {name: knowtree-backends}
