/// Declares each test for both agents. Its parameter opens one.
macro_rules! on_each_agent {
    ($($(#[$doc:meta])* fn $name:ident($open:ident) $body:block)*) => {$(
        $(#[$doc])*
        mod $name {
            use super::*;

            fn test($open: fn() -> hsa_backend::Agent) $body

            #[test]
            fn mock() {
                test(crate::support::mock);
            }

            #[test]
            #[ignore = "needs ROCr and the driver emulator"]
            fn rocm() {
                test(crate::support::gpu);
            }
        }
    )*};
}
