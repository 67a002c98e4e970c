//! The harness's own async runtime, and how long it waits.

use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).enable_all();
    builder.build().expect("a runtime")
});

/// Runs `future` to its end. Unlike `Runtime::block_on`, this may be called from async tests.
pub(crate) fn block<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, result) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).is_ok() });
    result.recv().expect("the task ends")
}

/// When a wait that starts now gives up. `PINNACE_E2E_PATIENCE` overrides it, in seconds.
pub(crate) fn deadline() -> Instant {
    let seconds = std::env::var("PINNACE_E2E_PATIENCE").map_or(240, |text| {
        text.parse().expect("PINNACE_E2E_PATIENCE is in seconds")
    });
    Instant::now() + Duration::from_secs(seconds)
}

/// Polls what cannot be watched, such as a log file or a port.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = deadline();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
