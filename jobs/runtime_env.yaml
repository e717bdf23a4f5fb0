# ray job submit --runtime-env jobs/runtime_env.yaml -- python jobs/run_study.py STUDY --out DIR
working_dir: .
env_vars:
  HF_HUB_DISABLE_TELEMETRY: "1"
  RAY_USAGE_STATS_ENABLED: "0"
