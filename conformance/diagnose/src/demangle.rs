//! The C++ names of kernels.

use hsa_backend::code_object::KernelInfo;

/// The name that c++filt shows for a kernel's symbol, or for its descriptor's. A name that is not a
/// mangled one is given as it is.
pub(crate) fn demangle(symbol: &str) -> String {
    let name = symbol.strip_suffix(".kd").unwrap_or(symbol);
    // hsa-backend bounds the time and the memory that a hostile symbol can cost.
    KernelInfo::new(name).demangled_name().into_owned()
}
