//! Assertions that return their failure, with its place, instead of panicking.

use std::{
    fmt::{Debug, Display},
    panic::Location,
};

pub(crate) type Check<T = ()> = Result<T, Stop>;

/// Why a case ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    Failed(String),
    NotApplicable(&'static str),
}

impl Stop {
    #[track_caller]
    pub fn failed(why: impl Display) -> Self {
        let place = Location::caller();
        Self::Failed(format!("{why} ({}:{})", place.file(), place.line()))
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn panicked(panic: &(dyn std::any::Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref().copied()).unwrap_or("with no message");
        Self::Failed(format!("it panicked: {text}"))
    }

    /// Says which of several rounds failed.
    pub fn during(self, round: impl Display) -> Self {
        match self {
            Self::Failed(why) => Self::Failed(format!("{round}: {why}")),
            other => other,
        }
    }
}

impl From<tenure::Error> for Stop {
    #[track_caller]
    fn from(error: tenure::Error) -> Self {
        Self::failed(error)
    }
}

/// Fails unless the condition holds. What follows it is shown too.
macro_rules! ensure {
    ($condition:expr $(, $evidence:expr)* $(,)?) => {
        let holds: bool = $condition;
        if !holds {
            let why = [
                format!("expected {}", stringify!($condition)),
                $(format!("{} is {:?}", stringify!($evidence), $evidence)),*
            ];
            return Err($crate::check::Stop::failed(why.join("; ")));
        }
    };
}

/// Fails unless the result is an error of this pattern, and gives that error.
macro_rules! refused {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result {
            Err(error) if matches!(&error, $pattern $(if $guard)?) => error,
            other => {
                let got = other.map_or_else(|error| error.to_string(), |_| "success".into());
                let expected = stringify!($pattern $(if $guard)?);
                return Err($crate::check::Stop::failed(format!("expected {expected}, got: {got}")));
            }
        }
    };
}

#[track_caller]
pub(crate) fn equal<T: PartialEq + Debug>(got: T, expected: T) -> Check {
    if got != expected {
        return Err(Stop::failed(format!("expected {expected:?}, got {got:?}")));
    }
    Ok(())
}

/// Like [`equal`], but shows only where two long slices first differ.
#[track_caller]
pub(crate) fn same<T: PartialEq + Debug>(got: &[T], expected: &[T]) -> Check {
    if got == expected {
        return Ok(());
    }
    let at = got.iter().zip(expected).take_while(|(got, expected)| got == expected).count();
    let [got, expected] = [got, expected].map(|all| (all.len(), &all[at..all.len().min(at + 8)]));
    Err(Stop::failed(format!(
        "from element {at} on, expected {:?} of {}, got {:?} of {}",
        expected.1, expected.0, got.1, got.0
    )))
}

#[track_caller]
pub(crate) fn mentions(message: &impl Display, parts: &[&str]) -> Check {
    let message = message.to_string();
    match parts.iter().find(|part| !message.contains(**part)) {
        Some(part) => Err(Stop::failed(format!("expected {part:?} in: {message}"))),
        None => Ok(()),
    }
}

/// Ends the case as not applicable unless the device has what it needs.
pub(crate) fn needs(has_it: bool, otherwise: &'static str) -> Check {
    if has_it { Ok(()) } else { Err(Stop::NotApplicable(otherwise)) }
}
