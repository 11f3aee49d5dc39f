apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  template:
    spec:
      containers:
        - name: knowtree
          env:
            - name: KNOWTREE_OIDC_SECRET
              valueFrom:
                secretKeyRef: {name: knowtree-oidc, key: KNOWTREE_OIDC_SECRET}
