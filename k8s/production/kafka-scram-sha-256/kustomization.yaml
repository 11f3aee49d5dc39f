apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: knowtree
    behavior: merge
    literals: [KNOWTREE_KAFKA_MECHANISM=SCRAM-SHA-256]
patches:
  - target: {kind: ScaledObject}
    patch: '[{"op": "replace", "path": "/spec/triggers/0/metadata/sasl", "value": "scram_sha256"}]'
