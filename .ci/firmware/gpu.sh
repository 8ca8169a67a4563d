# Builds the resident GPU agent and its launcher. Running them takes an NVIDIA Hopper GPU.
cd conformance/firmware
# PTX 8.6 has an acquire fence that does not wait for the bus.
export CARGO_TARGET_NVPTX64_NVIDIA_CUDA_RUSTFLAGS="-Ctarget-cpu=sm_90 -Ctarget-feature=+ptx86"
gpu=(-q --locked --profile gpu -Zbuild-std=core -p aql-firmware-gpu --target nvptx64-nvidia-cuda)
mkdir -p "$UNSTABLE"
ptx=$UNSTABLE/agent.ptx
cargo_build_std rustc "${gpu[@]}" -- --emit "asm=$ptx"
cargo_build_std clippy "${gpu[@]}" -- -Dwarnings
grep -q '^\.visible \.entry serve' "$ptx" || fail "$ptx has no kernel"
! grep '^\.extern' "$ptx" || fail "$ptx needs symbols that nothing provides"

cargo build -q --locked --release -p aql-firmware-launcher
cargo clippy -q --locked --release -p aql-firmware-launcher -- -Dwarnings
