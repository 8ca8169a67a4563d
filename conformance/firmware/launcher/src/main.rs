//! Keeps the agent resident on an NVIDIA GPU while a command runs.
//!
//! First it times an empty CUDA kernel, as a yardstick for the agent's round trip.

mod cuda;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use memmap2::MmapRaw;

use crate::cuda::Cuda;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const WINDOW_SIZE: usize = 64 << 20;
/// The kernel ends by itself after this, whatever becomes of the launcher.
const LIFETIME: Duration = Duration::from_secs(3600);
/// The block that `serve` asks for.
const THREADS: u32 = 33;
const EMPTY_KERNEL: &str =
    ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry empty() { ret; }";

#[repr(align(4096))]
struct Page(AtomicU32);

static STOP: Page = Page(AtomicU32::new(0));

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [ptx, window, program, rest @ ..] = &arguments[..] else {
        eprintln!("usage: aql-firmware-launcher AGENT.ptx WINDOW COMMAND [ARGUMENT]...");
        eprintln!("WINDOW is a new file on a tmpfs such as /dev/shm. It is removed at the end.");
        return ExitCode::from(2);
    };
    run(ptx.as_ref(), window.as_ref(), Command::new(program).args(rest)).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(3)
    })
}

fn run(ptx: &Path, window: &Path, command: &mut Command) -> Result<ExitCode> {
    let ptx = fs::read_to_string(ptx)
        .map_err(|cause| format!("cannot read {}: {cause}", ptx.display()))?;
    let (cuda, name) = Cuda::open()?;
    eprintln!(
        "{name}: an empty kernel launch plus synchronise takes {:.2?}",
        time_empty_kernel(&cuda)?
    );

    let file = File::create_new(window)
        .map_err(|cause| format!("cannot create {}: {cause}", window.display()))?;
    let outcome = serve(&cuda, &ptx, &file, command);
    fs::remove_file(window)?;
    outcome
}

fn serve(cuda: &Cuda, ptx: &str, file: &File, command: &mut Command) -> Result<ExitCode> {
    file.set_len(WINDOW_SIZE as u64)?;
    let window = Box::leak(Box::new(MmapRaw::map_raw(file)?));
    let agent = cuda.load(ptx, c"serve")?;
    // SAFETY: neither the window nor the flag is ever unmapped, and these are `serve`'s arguments.
    unsafe {
        let window = cuda.share(window.as_mut_ptr(), WINDOW_SIZE)?;
        let stop = cuda.share(STOP.0.as_ptr().cast(), size_of::<Page>())?;
        cuda.launch(agent, THREADS, [window, WINDOW_SIZE as u64, stop, LIFETIME.as_secs()])?;
    }
    let status = command.status();
    STOP.0.store(1, Ordering::Release);
    cuda.synchronize()?;
    let status = status
        .map_err(|cause| format!("cannot run {}: {cause}", command.get_program().display()))?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// The median of five means.
fn time_empty_kernel(cuda: &Cuda) -> Result<Duration> {
    const ROUNDS: u32 = 20_000;
    let empty = cuda.load(EMPTY_KERNEL, c"empty")?;
    let mut means = [Duration::ZERO; 5];
    for mean in &mut means {
        let start = Instant::now();
        for _ in 0..ROUNDS {
            // SAFETY: the kernel takes nothing and does nothing.
            unsafe { cuda.launch(empty, 1, []) }?;
            cuda.synchronize()?;
        }
        *mean = start.elapsed() / ROUNDS;
    }
    means.sort();
    Ok(means[2])
}
