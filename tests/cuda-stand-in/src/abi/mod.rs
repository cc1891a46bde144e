//! The types and constants of `cuda.h`. Each can spell itself in C, which is how they are checked.
#![allow(non_camel_case_types, non_snake_case, clippy::upper_case_acronyms)]

#[cfg(test)]
mod check;
mod constants;
mod errors;
mod pointers;
mod types;

pub use constants::*;
pub use errors::CUresult;
pub use pointers::{HostCall, In, Out};
pub use types::*;

/// What every entry point comes to.
pub type Status<T = ()> = Result<T, CUresult>;

/// A type that crosses the C boundary.
#[cfg(test)]
pub trait CType {
    fn c_name() -> String;
}

/// Says how C spells a type.
macro_rules! spelled {
    ($($type:ty = $name:expr),* $(,)?) => {$(
        #[cfg(test)]
        impl $crate::abi::CType for $type {
            fn c_name() -> String {
                $name.into()
            }
        }
    )*};
}

/// C enumerations, as open integers because a caller may pass any value.
macro_rules! enumerations {
    ($($type:ident $prefix:literal { $($name:ident = $value:expr),* $(,)? })*) => {
        $(
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $type(pub u32);

            #[allow(dead_code, reason = "some values are only named, or only passed through")]
            impl $type {
                $(pub const $name: Self = Self($value);)*
            }

            $crate::abi::spelled!($type = stringify!($type));
        )*

        #[allow(dead_code, reason = "read by the check against cuda.h")]
        pub(super) const NAMED: &[(&str, u32)] =
            &[$($((concat!($prefix, stringify!($name)), $value),)*)*];
    };
}

use {enumerations, spelled};
