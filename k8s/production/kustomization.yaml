# For your own Kafka, Redis, object store and identity provider. Replace each example.org.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: knowtree
resources: [../base, scaling.yaml, network.yaml, backup.yaml]
# Each of these changes both the services and KEDA. Without them, Kafka takes SCRAM-SHA-512, and has
# a certificate from a public authority.
# components: [kafka-scram-sha-256, kafka-plain, kafka-private-authority]
images:
  - {name: knowtree, newName: images.example.org/knowtree, newTag: 0.5.0}
  - {name: knowtree-training, newName: images.example.org/knowtree-training, newTag: 0.5.0}
replicas:
  - {name: difficulty, count: 2}
  - {name: scoring, count: 2}
  - {name: forecast, count: 2}
configMapGenerator:
  - name: knowtree
    behavior: merge
    literals:
      - KNOWTREE_KAFKA=kafka.example.org:9093
      - KNOWTREE_KAFKA_TLS=true
      - KNOWTREE_ARTIFACTS=s3://example-org-knowtree/artifacts
      - KNOWTREE_ISSUER=https://id.example.org
      - KNOWTREE_OIDC_CLIENT=knowtree-console
      - KNOWTREE_CONSOLE_URL=https://knowtree.example.org
patches:
  # KEDA sets these, and an apply would otherwise undo its work.
  - patch: '[{"op": "remove", "path": "/spec/replicas"}]'
    target: {kind: Deployment, name: ingest|belief}
  - path: console.yaml
replacements:
  - source: {kind: ConfigMap, name: knowtree, fieldPath: data.KNOWTREE_KAFKA}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.*.metadata.bootstrapServers]
