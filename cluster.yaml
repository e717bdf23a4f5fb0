# A private cluster on AWS for Ray's launcher. Fill in each CHANGE-ME, and read docs/clusters.md first.
cluster_name: textpci
auth_mode: token
max_workers: 20
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  # A stopped machine would keep its disk, with whatever Ray spilled there.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # The head runs the driver and no tasks.
    resources: {CPU: 0}
    node_config: &machine
      InstanceType: r6i.2xlarge
      # An image with Python 3.11 and NVIDIA's drivers.
      ImageId: CHANGE-ME
      IamInstanceProfile: {Name: CHANGE-ME}
      NetworkInterfaces:
        - {DeviceIndex: 0, AssociatePublicIpAddress: false, SubnetId: CHANGE-ME, Groups: [CHANGE-ME]}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 300, Encrypted: true}}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config: {<<: *machine, InstanceType: m6i.4xlarge}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config: {<<: *machine, InstanceType: g6e.2xlarge}

# Only the code is copied, never a data file that lies in the checkout.
file_mounts:
  ~/textpci/textpci_dist: ./textpci_dist
  ~/textpci/pyproject.toml: ./pyproject.toml
  ~/textpci/README.md: ./README.md
  ~/textpci/constraints.txt: ./constraints.txt
cluster_synced_files: []

setup_commands:
  # Every machine must run the same Ray, however late it starts.
  - pip install --constraint "$HOME/textpci/constraints.txt" "$HOME/textpci" "ray==2.61.0"
  - >-
    pip install --no-deps
    https://s3-us-west-2.amazonaws.com/ai2-s2-scispacy/releases/v0.5.4/en_core_sci_sm-0.5.4.tar.gz
  # For backend = "vllm". It brings its own torch.
  # - pip install "vllm==0.32.*" "ray==2.61.0"
  # Ray opens its own folder to every user, so it goes inside a private one.
  - mkdir -p -m 700 /tmp/textpci

head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_worker_niceness=0
    ray start --head --disable-usage-stats --port=6379 --dashboard-host=127.0.0.1
    --temp-dir=/tmp/textpci/ray --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_worker_niceness=0
    ray start --disable-usage-stats --address=$RAY_HEAD_IP:6379
