//! An argument that has been fitted to its parameter.

use crate::{
    backend::{Argument, Parameter, Role, Shape},
    ordering::allocation::RawBuffer,
    values::{Access, Result, SlowPath},
};

/// A used parameter and its argument.
pub(crate) struct Slot<'a> {
    /// The parameter's place among all that are declared.
    pub index: usize,
    /// The argument's place, from 1.
    pub position: usize,
    pub parameter: &'a Parameter,
    pub content: Content<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Buffer(&'a RawBuffer, Fit),
    Value(&'a [u8]),
}

/// How a view is bound.
#[derive(Clone, Copy)]
pub(crate) struct Fit {
    /// How much of the view the kernel sees.
    pub bytes: u64,
    /// The size of the binding, with padding.
    pub bound_bytes: u64,
    /// The padding adds an element, which the kernel must not count.
    pub shortened: bool,
    pub detour: Option<SlowPath>,
}

impl Fit {
    fn direct(bytes: u64) -> Self {
        Self { bytes, bound_bytes: bytes, shortened: false, detour: None }
    }

    fn padded(bytes: u64, bound_bytes: u64, shortened: bool) -> Self {
        let detour = (bound_bytes > bytes).then_some(SlowPath::PaddedBinding);
        Self { bytes, bound_bytes, shortened, detour }
    }

    /// Whether it is bound where it is, together with the rest of its last word.
    #[inline]
    pub fn is_padded_in_place(&self) -> bool {
        self.detour.is_none() && self.bound_bytes > self.bytes
    }

    /// `Err` says what the parameter needs instead.
    #[inline]
    pub fn of(bytes: u64, shape: Shape) -> Result<Self, String> {
        // WebGPU binds whole words. A last word that the view only begins is padded with zeros.
        let words = bytes.next_multiple_of(4);
        match shape {
            Shape::Slice(size) if bytes.is_multiple_of(size) => Ok(Self::direct(bytes)),
            Shape::Slice(size) => Err(format!("a multiple of {size}")),
            Shape::Fixed(size) if bytes >= size => {
                let bound_bytes = size.next_multiple_of(4);
                Ok(Self::padded(bytes.min(bound_bytes), bound_bytes, false))
            }
            // The usual case, which needs no division.
            Shape::Array { min_bytes, .. } if bytes == words && bytes >= min_bytes => {
                Ok(Self::direct(bytes))
            }
            Shape::Array { offset, stride, min_bytes } if bytes == offset || words >= min_bytes => {
                let bound_bytes = words.max(min_bytes.next_multiple_of(4));
                let usable = if stride.is_multiple_of(4) { words } else { bytes };
                let [len, bound_len] =
                    [usable, bound_bytes].map(|all| all.saturating_sub(offset) / stride);
                Ok(Self::padded(bytes, bound_bytes, bound_len > len))
            }
            Shape::Fixed(least) | Shape::Array { min_bytes: least, .. } => {
                Err(format!("at least {least}"))
            }
        }
    }
}

impl<'a> Slot<'a> {
    /// Its bytes, if the backend takes them by value.
    #[inline]
    pub fn direct_value(&self) -> Option<&'a [u8]> {
        match self.content {
            Content::Value(bytes) if self.is_direct() => Some(bytes),
            _ => None,
        }
    }

    /// Whether its buffer has grown over the padding since the arguments were checked.
    #[inline]
    pub fn has_lost_padding(&self) -> bool {
        self.padded_in_place().is_some_and(|raw| !raw.owns_padding())
    }

    /// Whether the backend takes it with nothing done first.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.is_direct() && self.padded_in_place().is_none()
    }

    #[inline]
    pub fn padded_in_place(&self) -> Option<&'a RawBuffer> {
        match self.content {
            Content::Buffer(raw, fit) if fit.is_padded_in_place() => Some(raw),
            _ => None,
        }
    }

    /// Whether it needs no temporary.
    #[inline]
    pub fn is_direct(&self) -> bool {
        match self.content {
            Content::Buffer(_, fit) => fit.detour.is_none(),
            Content::Value(bytes) => {
                self.parameter.role == Role::Value || bytes.len() <= Argument::MAX_WGSL_VALUE
            }
        }
    }

    pub fn writes(&self) -> bool {
        self.parameter.access() == Access::Write
    }

    pub fn raw(&self) -> Option<&RawBuffer> {
        match self.content {
            Content::Buffer(raw, _) => Some(raw),
            Content::Value(_) => None,
        }
    }
}
