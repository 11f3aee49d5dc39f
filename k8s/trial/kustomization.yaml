# One of everything on one node, with Kafka and Redis of its own. It outlasts no lost disk.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: knowtree
resources: [../base, kafka.yaml, redis.yaml, artifacts.yaml, network.yaml]
images:
  - {name: knowtree, newTag: 0.5.0}
  - {name: knowtree-training, newTag: 0.5.0}
replicas:
  - {name: ingest, count: 1}
  - {name: belief, count: 1}
  - {name: console, count: 1}
configMapGenerator:
  - name: knowtree
    behavior: merge
    literals:
      - KNOWTREE_KAFKA=kafka:9092
      - KNOWTREE_ARTIFACTS=/var/lib/knowtree/artifacts
patches:
  - path: small.yaml
    target: {kind: Deployment, labelSelector: knowtree/role=service}
