repository_type: modules
org_path: scdemultiplex
container-registry:
  - localhost
