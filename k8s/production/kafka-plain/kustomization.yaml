apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: knowtree
    behavior: merge
    literals: [KNOWTREE_KAFKA_MECHANISM=PLAIN]
patches:
  - target: {kind: ScaledObject}
    patch: '[{"op": "replace", "path": "/spec/triggers/0/metadata/sasl", "value": "plaintext"}]'
