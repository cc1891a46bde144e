//! The caller's pointers.
//!
//! These values come only from the arguments of an entry point, whose caller vouches for them as
//! `cuda.h` demands. That is why following them needs no `unsafe` elsewhere. Null is always refused.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use super::{CUhostFn, CUresult, CUstream, CUstreamCallback, Char, Status};

/// A `const T *`.
#[repr(transparent)]
pub struct In<T>(*const T);

/// A `T *`.
#[repr(transparent)]
pub struct Out<T>(*mut T);

macro_rules! common {
    ($($pointer:ident $suffix:literal),*) => {$(
        impl<T> Clone for $pointer<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $pointer<T> {}

        impl<T> $pointer<T> {
            pub fn address(self) -> u64 {
                self.0 as u64
            }

            pub fn is_null(self) -> bool {
                self.0.is_null()
            }

            /// The same pointer, where the documentation says what it really points at.
            pub fn cast<U>(self) -> $pointer<U> {
                $pointer(self.0.cast())
            }

            /// An element of the array that starts here. Null stays null.
            pub fn at(self, index: usize) -> Self {
                if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
            }

            pub fn get(self) -> Status<T> where T: Copy {
                if self.is_null() {
                    return Err(CUresult::INVALID_VALUE);
                }
                // SAFETY: the entry point's caller vouches for the pointer.
                Ok(unsafe { self.0.read_unaligned() })
            }

            pub fn bytes(self, len: usize) -> Status<Vec<u8>> {
                if self.is_null() {
                    return Err(CUresult::INVALID_VALUE);
                }
                // SAFETY: the entry point's caller vouches for the pointer and its extent.
                Ok(unsafe { std::slice::from_raw_parts(self.0.cast::<u8>(), len) }.to_vec())
            }
        }

        #[cfg(test)]
        impl<T: super::CType> super::CType for $pointer<T> {
            fn c_name() -> String {
                T::c_name() + $suffix
            }
        }
    )*};
}

common!(In " const *", Out " *");

impl<T> Out<T> {
    /// Refuses null before the call has had any effect.
    pub fn required(self) -> Status<Self> {
        if self.is_null() { Err(CUresult::INVALID_VALUE) } else { Ok(self) }
    }

    pub fn set(self, value: T) -> Status {
        // SAFETY: the entry point's caller vouches for the pointer.
        unsafe { self.required()?.0.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline by passing null.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<Char> {
    /// Writes as much of `text` as fits, and a NUL. Returns the length without the NUL.
    pub fn set_text(self, text: &str, capacity: usize) -> Status<usize> {
        let len = text.len().min(capacity.checked_sub(1).ok_or(CUresult::INVALID_VALUE)?);
        for (index, byte) in text.bytes().take(len).chain([0]).enumerate() {
            self.at(index).set(Char(byte))?;
        }
        Ok(len)
    }
}

impl In<Char> {
    pub fn text(self) -> Status<String> {
        self.get()?;
        // SAFETY: the entry point's caller vouches for a string that ends in NUL.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned())
    }
}

/// A function of the caller's that a stream runs.
#[derive(Clone, Copy)]
pub enum HostCall {
    Function(CUhostFn, usize),
    Callback(CUstreamCallback, CUstream, usize),
    /// It blocks as such a function may.
    Wait(crate::vulkan::Semaphore, u64),
}

impl HostCall {
    pub fn function(function: CUhostFn, data: Out<c_void>) -> Status<Self> {
        function.ok_or(CUresult::INVALID_VALUE)?;
        Ok(Self::Function(function, data.0 as usize))
    }

    pub fn callback(
        callback: CUstreamCallback,
        stream: CUstream,
        data: Out<c_void>,
    ) -> Status<Self> {
        callback.ok_or(CUresult::INVALID_VALUE)?;
        Ok(Self::Callback(callback, stream, data.0 as usize))
    }

    /// After an error a callback is told of it, and a function is never run.
    pub fn run(self, health: Status) {
        match (self, health) {
            // SAFETY: the caller gave this function and its argument to be called once, here.
            (Self::Function(Some(function), data), Ok(())) => unsafe { function(data) },
            // SAFETY: as above.
            (Self::Callback(Some(callback), stream, data), _) => unsafe {
                callback(stream, health.err().unwrap_or(CUresult::SUCCESS), data)
            },
            (Self::Wait(semaphore, value), Ok(())) => semaphore.wait(value),
            _ => {}
        }
    }
}
