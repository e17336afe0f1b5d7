# Shops that nothing can dial, with kubectl top. docs/call-home.md explains them.
pools:
  berlin: {site: berlin, callHome: true}
  oslo: {site: oslo, callHome: true, metered: true}

hosts:
  master:
    - {name: m1, address: 10.0.0.10, publicAddress: m1.shops.example.com}
  edge:
    - {name: "berlin-[1:3]", pool: berlin}
    - {name: oslo-1, pool: oslo, address: 10.0.9.21} # on the bench, where apply enrols it

addons:
  - name: metrics-server
    namespace: kube-system
    repository: https://kubernetes-sigs.github.io/metrics-server
    chart: metrics-server
    version: 3.13.0
    valuesFiles: [./addons/metrics-server-values.yaml]
    preload: false # it runs on a master alone
