# ray job submit --runtime-env jobs/runtime_env.yaml -- python jobs/run_study.py STUDY --out DIR
working_dir: .
# The working directory is copied to every machine, so no data file may ride along.
excludes: [".git", ".venv*", "private", "demo-output", "*.csv", "*.tsv", "*.gz", "*.parquet", "*.xlsx", "*.jsonl"]
env_vars:
  HF_HUB_DISABLE_TELEMETRY: "1"
  RAY_USAGE_STATS_ENABLED: "0"
