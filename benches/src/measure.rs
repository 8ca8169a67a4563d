//! Timing our code and a peer fairly, in spite of noise from the rest of the machine.

use std::iter;
use std::time::{Duration, Instant};

use crate::{Error, Outcome, RamRing};

/// Where the slots of a ROCm queue are when a lap starts, for both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// In this core's cache, so that the time is that of the code.
    Warm,
    /// Wherever the agent left them.
    Cold,
}

/// How to measure.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// The samples of each side, of which the median counts.
    pub rounds: usize,
    /// The samples of each setting, from which a side's best is chosen.
    pub trials: usize,
    /// The samples of each side that are thrown away first, in the cases against HIP.
    pub warm_up: usize,
    /// The packets in one sample of a stream.
    pub packets: u32,
    /// The state of the ring in the rocm cases.
    pub cache: Cache,
}

impl Method {
    /// For results that are to be published.
    pub const FULL: Self =
        Self { rounds: 21, trials: 5, warm_up: 20, packets: 1_000_000, cache: Cache::Warm };
    /// For showing that the cases work. Its times mean nothing.
    pub const QUICK: Self =
        Self { rounds: 1, trials: 1, warm_up: 1, packets: 10_000, ..Self::FULL };
}

/// One side's result.
#[derive(Clone, Debug)]
pub struct Timing {
    /// The median time for a packet, in nanoseconds.
    pub ns: f64,
    /// The setting that gave it, if there was a choice.
    pub setting: String,
}

/// One side with one setting.
pub(crate) struct Candidate<'a> {
    setting: String,
    /// Gives nanoseconds for a packet.
    sample: Box<dyn FnMut() -> Result<f64, Error> + 'a>,
}

impl<'a> Candidate<'a> {
    pub(crate) fn new(
        setting: impl Into<String>,
        sample: impl FnMut() -> Result<f64, Error> + 'a,
    ) -> Self {
        Self { setting: setting.into(), sample: Box::new(sample) }
    }
}

/// Chooses each side's best setting, and then times those two afresh.
pub(crate) fn compare_best<'a>(
    method: Method,
    ours: Vec<Candidate<'a>>,
    peer: Vec<Candidate<'a>>,
) -> Result<Outcome, Error> {
    let mut finalists = [best(method, ours)?, best(method, peer)?];
    let times = interleaved_medians(method.rounds, &mut finalists)?;
    let [ours, peer] =
        [0, 1].map(|side| Timing { ns: times[side], setting: finalists[side].setting.clone() });
    Ok(Outcome::Measured { ours, peer })
}

fn best(method: Method, mut candidates: Vec<Candidate<'_>>) -> Result<Candidate<'_>, Error> {
    let times = interleaved_medians(method.trials, &mut candidates)?;
    let fastest = candidates.into_iter().zip(times).min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(fastest.ok_or("a side has no setting")?.0)
}

/// Each candidate's median. They take turns, so that noise affects them all alike.
fn interleaved_medians(rounds: usize, candidates: &mut [Candidate<'_>]) -> Result<Vec<f64>, Error> {
    let mut samples = vec![Vec::new(); candidates.len()];
    for _ in 0..rounds {
        for (candidate, samples) in candidates.iter_mut().zip(&mut samples) {
            samples.push((candidate.sample)()?);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

pub(crate) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The packets that one thread submits between two readings of the clock: few enough that most
/// bursts are not interrupted, and a multiple of every batch size.
pub(crate) const BURST: usize = 640;
/// The bursts that fit in a ring.
pub(crate) const BURSTS: usize = RamRing::SLOTS / BURST;

/// The median time for a packet, over `BURSTS` calls of `burst`.
pub(crate) fn lap(mut burst: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
    let mut samples = [0.0; BURSTS];
    for sample in &mut samples {
        let start = Instant::now();
        burst()?;
        *sample = per_packet(start.elapsed(), BURST);
    }
    Ok(median(samples.into()))
}

/// The median of several laps, since the first few find the caches cold.
pub(crate) fn laps(lap: impl FnMut() -> Result<f64, Error>) -> Result<f64, Error> {
    iter::repeat_with(lap).take(7).collect::<Result<_, _>>().map(median)
}

pub(crate) fn per_packet(elapsed: Duration, packets: usize) -> f64 {
    elapsed.as_secs_f64() * 1e9 / packets as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_runs_its_best_setting_and_an_outlier_does_not_count() {
        let steady = |name, ns| Candidate::new(name, move || Ok(ns));
        let mut noisy = [1.0, 50.0, 50.0].into_iter().cycle();
        let lucky_once = Candidate::new("lucky", move || Ok(noisy.next().unwrap()));
        let method = Method { rounds: 3, trials: 3, ..Method::QUICK };
        let outcome = compare_best(
            method,
            vec![lucky_once, steady("ours", 4.0)],
            vec![steady("fast", 3.0), steady("slow", 9.0)],
        );
        let Ok(Outcome::Measured { ours, peer }) = outcome else { panic!("{outcome:?}") };
        assert_eq!((&*ours.setting, ours.ns, &*peer.setting, peer.ns), ("ours", 4.0, "fast", 3.0));
    }
}
