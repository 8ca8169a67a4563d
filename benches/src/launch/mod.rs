//! Launches and replays, against HIP on the same runtime.

mod burst;
mod hip;
mod hip_api;
mod instructions;
mod ours;
mod workload;

use hsa_backend::rocm;

use self::burst::{Bursts, Side};
use self::hip::Hip;
pub(crate) use self::hip_api::Api as HipApi;
pub use self::instructions::count_instructions;
use self::ours::Ours;
use self::workload::Code;
pub(crate) use self::workload::Workload;
use crate::measure::{Candidate, compare_best, laps};
use crate::{Error, Method, Outcome};

pub(crate) fn run(workload: Workload, method: Method) -> Result<Outcome, Error> {
    let api = match HipApi::get() {
        Ok(api) => api,
        Err(why) => return Ok(Outcome::Skipped(why.into())),
    };
    let agent = match rocm::open(0) {
        Ok(agent) => agent,
        Err(why) => return Ok(Outcome::Skipped(why.to_string())),
    };
    let Some(code) = Code::for_isa(&agent.info().isa) else {
        return Ok(Outcome::Skipped(format!("the kernel is not built for {}", agent.info().name)));
    };
    if let Err(why) = api.start() {
        return Ok(Outcome::Skipped(format!("HIP did not start: {why}")));
    }
    let ours = Ours::new(&agent, code, workload)?;
    let peer = Hip::new(api, code, workload)?;
    compare_best(
        method,
        vec![warmed("hsa-backend", Bursts::new(ours, workload), method)?],
        vec![warmed("HIP", Bursts::new(peer, workload), method)?],
    )
}

fn warmed<'a>(
    name: &'static str,
    mut bursts: Bursts<impl Side + 'a>,
    method: Method,
) -> Result<Candidate<'a>, Error> {
    let mut time = move || bursts.time().map_err(|error| Error::from(format!("{name}: {error}")));
    for _ in 0..method.warm_up {
        time()?;
    }
    Ok(Candidate::new("", move || laps(&mut time)))
}
