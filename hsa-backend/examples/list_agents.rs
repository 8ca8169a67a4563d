//! Lists the mock, and every agent that ROCm has.

use hsa_backend::mock::Mock;
use hsa_backend::rocm::Runtime;

fn main() {
    let mut agents = vec![Mock::new().agent()];
    match Runtime::open() {
        Ok(runtime) => agents.extend(runtime.agents()),
        Err(why) => eprintln!("{why}"),
    }
    for info in agents.iter().map(|agent| agent.info()) {
        println!(
            "{}: {:?}, {} compute units, memory {:?}",
            info.name, info.device, info.compute_units, info.memory_kinds
        );
    }
}
