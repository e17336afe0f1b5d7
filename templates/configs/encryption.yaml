# Written by yurtfleet. Without this key, no Secret in etcd can be read.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys: [{name: yurtfleet-1, secret: {{json .}}}]
