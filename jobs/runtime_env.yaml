# ray job submit --runtime-env jobs/runtime_env.yaml -- python jobs/run_study.py STUDY --out DIR
working_dir: .
# The working directory is copied to every machine. So that no data ride along, all is left out but code and studies.
excludes:
  - "*"
  - "!/."
  - "!/textpci_dist"
  - "!/textpci_dist/**"
  - "!/jobs"
  - "!/studies"
  - "/jobs/**"
  - "/studies/**"
  - "!/jobs/*.py"
  - "!/studies/*.toml"
  - "!/*.toml"
env_vars:
  HF_HUB_DISABLE_TELEMETRY: "1"
  RAY_USAGE_STATS_ENABLED: "0"
