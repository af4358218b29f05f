# `skaffold run` builds the image, installs the operator and starts a broker. `skaffold dev` repeats that on each change.
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: mercurio
build:
  # A new tag for each change is what makes the operator roll its brokers.
  tagPolicy:
    inputDigest: {}
  local:
    useBuildkit: true
  artifacts:
    - image: mercurio
manifests:
  rawYaml:
    - examples/kubernetes/minimal.yaml
deploy:
  # Helm runs first, so the CRDs exist when kubectl applies the example.
  helm:
    releases:
      - name: mercurio
        chartPath: charts/mercurio-operator
        namespace: mercurio-system
        createNamespace: true
        wait: true
        setValueTemplates:
          image: "{{.IMAGE_FULLY_QUALIFIED_mercurio}}"
  kubectl: {}
