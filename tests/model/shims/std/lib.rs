//! The standard library, with shuttle's threads, and a choice of thread before each atomic access.
//!
//! A crate that depends on this one under the name `std` gets it in the place of the real one.

pub use std::*;

/// Lets the scheduler run another thread.
pub fn preempt() {
    // Unlike a yield, this does not lower the thread's priority.
    shuttle::thread::sleep(time::Duration::ZERO);
}

pub mod thread {
    pub use std::thread::*;

    pub use shuttle::thread::{
        Builder, JoinHandle, Thread, ThreadId, current, park, park_timeout, scope, sleep, spawn,
        yield_now,
    };
}

/// A `T` whose every use may be preempted.
#[derive(Debug, Default)]
pub struct Shared<T>(T);

impl<T> ops::Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        preempt();
        &self.0
    }
}

impl<T> ops::DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

pub mod sync {
    pub use std::sync::*;

    use crate::Shared;

    pub type OnceLock<T> = Shared<std::sync::OnceLock<T>>;

    impl<T> OnceLock<T> {
        pub const fn new() -> Self {
            Self(std::sync::OnceLock::new())
        }
    }

    impl<T> From<T> for OnceLock<T> {
        fn from(value: T) -> Self {
            Self(value.into())
        }
    }

    pub mod atomic {
        pub use std::sync::atomic::{Ordering, fence};

        macro_rules! atomics {
            ($($name:ident: $value:ty),*) => {$(
                pub type $name = crate::Shared<std::sync::atomic::$name>;

                impl $name {
                    pub const fn new(value: $value) -> Self {
                        Self(std::sync::atomic::$name::new(value))
                    }
                }
            )*};
        }

        atomics!(AtomicBool: bool, AtomicU8: u8, AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);
    }
}

pub mod prelude {
    pub mod rust_2024 {
        pub use std::prelude::rust_2024::*;

        pub use crate::thread_local;
    }
}

/// Shuttle's threads all run on one of the system's, so each needs its own copy of a local.
#[macro_export]
macro_rules! thread_local {
    ($($(#[$meta:meta])* $visibility:vis static $name:ident: $cell:ty = const { $value:expr };)*) => {$(
        $(#[$meta])*
        $visibility static $name: $crate::Local<$cell> = $crate::Local::new(|| $value);
    )*};
}

pub struct Local<T: 'static>(shuttle::thread::LocalKey<T>);

impl<T> Local<T> {
    pub const fn new(init: fn() -> T) -> Self {
        Self(shuttle::thread::LocalKey { init, _p: marker::PhantomData })
    }

    pub fn with<R>(&'static self, access: impl FnOnce(&T) -> R) -> R {
        self.0.with(access)
    }
}

impl<T> Local<cell::Cell<T>> {
    pub fn replace(&'static self, value: T) -> T {
        self.0.with(|cell| cell.replace(value))
    }

    pub fn take(&'static self) -> T
    where
        T: Default,
    {
        self.replace(T::default())
    }

    pub fn get(&'static self) -> T
    where
        T: Copy,
    {
        self.0.with(cell::Cell::get)
    }

    pub fn set(&'static self, value: T) {
        self.0.with(|cell| cell.set(value));
    }
}
