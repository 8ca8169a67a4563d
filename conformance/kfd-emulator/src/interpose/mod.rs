//! The C functions that this library replaces.
//!
//! Each has the contract of the function whose name it takes, and hands on every call that does not
//! concern the emulated driver.

/// The definition of a function that the program would have used without this library, if any.
macro_rules! next {
    ($name:ident as $signature:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

        // Not a lock, because these functions are called from signal handlers and after `fork`.
        static ADDRESS: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            // SAFETY: `name` ends in a NUL.
            let address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) };
            ADDRESS.store(address, Relaxed);
        }
        // SAFETY: the address is null or that of the named function, whose signature this is.
        unsafe {
            std::mem::transmute::<*mut libc::c_void, Option<$signature>>(ADDRESS.load(Relaxed))
        }
    }};
}

mod drm;
mod posix;
