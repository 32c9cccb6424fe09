apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - classes.yaml
  - policies.yaml
  - server.yaml
images:
  # Where you pushed the image that the Dockerfile builds.
  - name: earmark
    newName: earmark
    newTag: latest
