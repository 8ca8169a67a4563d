//! The suite under `cargo test`.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::Finished;
use crate::{Deviations, Factory, Failure, Options, Outcome, Rule};

/// Runs one test for each rule, as the `main` of a test target with `harness = false`.
///
/// It takes the usual arguments, so `cargo test BAR` runs the barrier rules. A rule that is skipped
/// or is a known deviation shows as ignored, with the reason. Rules run one at a time unless
/// `--test-threads` says otherwise, since they may share an agent.
///
/// ```no_run
/// use aql_conformance::{Deviations, Factory, Options};
/// # fn open_my_agent() -> Result<hsa_backend::Agent, hsa_backend::Error> {
/// #     Ok(hsa_backend::mock::Mock::new().agent())
/// # }
///
/// fn main() -> std::process::ExitCode {
///     let factory = Factory::new(open_my_agent);
///     aql_conformance::test_main(&factory, &Options::default(), &Deviations::default())
/// }
/// ```
pub fn test_main(factory: &Factory, options: &Options, deviations: &Deviations) -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(1);
    let trial = |rule: &'static Rule| {
        let factory = factory.clone();
        let options = options.clone();
        let deviations = deviations.clone();
        Trial::ignorable_test(rule.id, move || test(rule, &factory, &options, &deviations))
    };
    libtest_mimic::run(&arguments, Rule::in_running_order().into_iter().map(trial).collect())
        .exit_code()
}

fn test(
    rule: &'static Rule,
    factory: &Factory,
    options: &Options,
    deviations: &Deviations,
) -> Result<Completion, Failed> {
    let Finished { outcome, runtime } = super::run(rule, factory, options);
    match deviations.excuse(rule, &runtime, outcome) {
        Outcome::Pass { .. } => Ok(Completion::Completed),
        Outcome::Fail(failure) => {
            let packets: String =
                failure.packets.iter().map(|packet| format!("\n  {packet}")).collect();
            let Failure { expected, seen, .. } = failure;
            let seed = options.seed;
            Err(format!(
                "{}\nexpected: {expected}\nseen: {seen}\nseed: {seed}{packets}",
                rule.statement
            )
            .into())
        }
        other => Ok(Completion::ignored_with(format!("{}: {}", other.status(), other.detail()))),
    }
}
