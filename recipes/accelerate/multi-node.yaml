# Data parallelism on several machines that share the output folder.
# Start it on each, with --machine_rank 0, 1, ... and --main_process_ip set to the first one's address.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16  # GPUs on all machines together
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"  # leaves the choice to the recipe's `precision`
