# kubectl apply -f jobs/kuberay.yaml, once each CHANGE-ME is filled in. Read docs/clusters.md first.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: textpci
spec:
  # Drop --gpus 1 to read notes on CPUs.
  entrypoint: textpci run /data/study.toml --out /data/results --address auto --gpus 1
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    headGroupSpec:
      # The head runs the driver and no tasks.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          volumes: &volumes
            # A volume that every pod can write to, with the study, its files and the models.
            - {name: data, persistentVolumeClaim: {claimName: CHANGE-ME}}
          containers:
            - &container
              name: ray
              # An image with this package, installed with constraints.txt.
              image: CHANGE-ME
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: disabled}
                - {name: RAY_worker_niceness, value: "0"}
                - {name: HF_HOME, value: /data/huggingface}
              volumeMounts: [{name: data, mountPath: /data}]
              resources: {limits: {cpu: "4", memory: 32Gi}}
    workerGroupSpecs:
      - groupName: cpu
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            volumes: *volumes
            containers:
              - {<<: *container, resources: {limits: {cpu: "16", memory: 64Gi}}}
      - groupName: gpu
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            volumes: *volumes
            containers:
              - {<<: *container, resources: {limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}}}
