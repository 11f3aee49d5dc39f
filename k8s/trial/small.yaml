apiVersion: apps/v1
kind: Deployment
metadata:
  name: small
spec:
  template:
    spec:
      # They share a volume that only one node can mount.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {knowtree/role: service}
      containers:
        - name: knowtree
          env:
            - {name: KNOWTREE_CACHE_MB, value: "128"}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
          volumeMounts:
            - {name: artifacts, mountPath: /var/lib/knowtree}
      volumes:
        - {name: artifacts, persistentVolumeClaim: {claimName: artifacts}}
