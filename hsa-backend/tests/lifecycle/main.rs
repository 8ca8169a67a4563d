//! Stopping queues and waiting for them, on the mock and on ROCr. `.ci/run rocr` runs the latter.
#![cfg(target_os = "linux")]

/// Declares each test for both agents. Its parameter opens one.
macro_rules! on_each_agent {
    ($($(#[$doc:meta])* fn $name:ident($open:ident) $body:block)*) => {$(
        $(#[$doc])*
        mod $name {
            use super::*;

            fn test($open: fn() -> hsa_backend::Agent) $body

            #[test]
            fn mock() {
                test(|| hsa_backend::mock::Mock::new().agent());
            }

            #[test]
            #[ignore = "needs ROCr and the driver emulator"]
            fn rocm() {
                test(crate::support::gpu);
            }
        }
    )*};
}

mod futures;
mod rocr;
mod served;
mod stopping;
mod support;
mod waiting;
