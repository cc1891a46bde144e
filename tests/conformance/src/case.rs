//! A promise, and running it so that a panic or a hang is only a failure.

use std::{fmt, pin::Pin, sync::mpsc};
#[cfg(not(target_family = "wasm"))]
use std::{sync::mpsc::RecvTimeoutError, thread, time::Duration};

use tenure::DeviceOptions;

use crate::{
    check::{Check, Stop},
    rig::Rig,
};

/// A case that shows no sign of life for this long has hung.
#[cfg(not(target_family = "wasm"))]
const PATIENCE: Duration = Duration::from_secs(120);

type Promise = for<'a> fn(&'a Rig) -> Pin<Box<dyn Future<Output = Check> + 'a>>;

/// One promise that every backend keeps.
#[derive(Clone, Copy)]
pub struct Case {
    pub(crate) path: &'static str,
    pub(crate) promise: Promise,
}

/// How a [`Case`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The promise held, and the device was left empty.
    Passed,
    /// What went wrong, and where. A backend that cannot be opened fails.
    Failed(String),
    /// Why the backend or its capabilities rule the case out.
    NotApplicable(&'static str),
}

/// Lists a module's promises, each an `async fn(&Rig) -> Check`, as its `CASES`.
macro_rules! cases {
    ($($promise:ident),* $(,)?) => {
        pub(crate) const CASES: &[$crate::Case] = &[$($crate::Case {
            path: concat!(module_path!(), "::", stringify!($promise)),
            promise: |rig| Box::pin($promise(rig)),
        }),*];
    };
}

impl Case {
    /// Its group and its promise, such as `views::a_view_keeps_its_buffer_alive`.
    pub fn name(&self) -> &'static str {
        self.path.split_once("::cases::").map_or(self.path, |(_, name)| name)
    }

    /// Runs it on devices opened with `options`. A case that needs a budget or a form of pool
    /// sets its own.
    ///
    /// A case that hangs fails after two minutes, and its thread is left behind.
    #[cfg(not(target_family = "wasm"))]
    pub fn run(&self, options: &DeviceOptions) -> Outcome {
        let (life_signs, observed) = mpsc::channel();
        let (promise, rig) = (self.promise, Rig::new(options.clone(), life_signs));
        let thread = thread::Builder::new().name(self.name().into()).spawn(move || {
            pollster::block_on(async {
                promise(&rig).await?;
                rig.check_nothing_is_left().await
            })
        });
        let thread = match thread {
            Ok(thread) => thread,
            Err(error) => return Outcome::Failed(format!("no thread to run on: {error}")),
        };
        loop {
            match observed.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    return Outcome::Failed(format!("it hung: no progress in {PATIENCE:?}"));
                }
            }
        }
        thread.join().unwrap_or_else(|panic| Err(Stop::panicked(&*panic))).into()
    }

    /// Runs it on the caller's executor, as a browser needs. Panics and hangs are the caller's.
    pub async fn run_async(&self, options: &DeviceOptions) -> Outcome {
        let rig = Rig::new(options.clone(), mpsc::channel().0);
        let kept = async {
            (self.promise)(&rig).await?;
            rig.check_nothing_is_left().await
        };
        kept.await.into()
    }
}

impl From<Check> for Outcome {
    fn from(check: Check) -> Self {
        match check {
            Ok(()) => Self::Passed,
            Err(Stop::Failed(why)) => Self::Failed(why),
            Err(Stop::NotApplicable(why)) => Self::NotApplicable(why),
        }
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Case").field(&self.name()).finish()
    }
}
