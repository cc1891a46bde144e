//! What a launch is given, and its check against the kernel.

mod fit;
mod slot;

use std::{ops::Range, sync::Arc};

pub(crate) use slot::{Content, Slot};
use smallvec::SmallVec;

use super::kernel::Compiled;
use crate::{
    backend::{Number, Workgroups},
    ordering::allocation::RawBuffer,
    values::{Result, within},
};

pub(crate) struct Arguments<'a> {
    pub kernel: &'a Arc<Compiled>,
    given: SmallVec<[Given<'a>; 8]>,
    values: SmallVec<[u8; 64]>,
    pub grid: Option<Grid<'a>>,
}

enum Given<'a> {
    Buffer(&'a RawBuffer, Option<Number>),
    /// Within `Arguments::values`.
    Value(Range<u32>, Option<Number>),
}

#[derive(Clone, Copy)]
pub(crate) enum Grid<'a> {
    Workgroups([u32; 3]),
    Invocations([u64; 3]),
    From(&'a RawBuffer, Option<Number>),
}

/// A grid that has been checked.
#[derive(Clone, Copy)]
pub(crate) enum Size<'a> {
    Count([u32; 3]),
    /// The first three words of the buffer.
    From(&'a RawBuffer),
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn new(kernel: &'a Arc<Compiled>) -> Self {
        Self { kernel, given: SmallVec::new(), values: SmallVec::new(), grid: None }
    }

    #[inline]
    pub fn add_buffer(&mut self, raw: &'a RawBuffer, number: Option<Number>) {
        self.given.push(Given::Buffer(raw, number));
    }

    #[inline]
    pub fn add_value(&mut self, bytes: &[u8], number: Option<Number>) {
        let start = self.values.len();
        self.values.extend_from_slice(bytes);
        self.given.push(Given::Value(start as u32..self.values.len() as u32, number));
    }

    #[inline]
    pub fn size(&self) -> Result<Size<'a>> {
        let (kernel, size) = (self.kernel, self.kernel.workgroup_size);
        let (count, invocations) = match self.grid {
            Some(Grid::Workgroups(count)) => (count.map(u64::from), None),
            Some(Grid::Invocations(asked)) => {
                let size = size.unwrap_or([1; 3]);
                (std::array::from_fn(|axis| asked[axis].div_ceil(size[axis].into())), Some(asked))
            }
            Some(Grid::From(counts, number)) => return self.check_counts(counts, number),
            None if size.is_none() => ([1; 3], None),
            None => {
                return Err(
                    kernel.refuse("say how much to run, with `workgroups` or `invocations`")
                );
            }
        };
        let count = kernel.own_grid(count, invocations);
        let limits = kernel.device.info.capabilities.limits.workgroups;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if count[axis] > limits[axis].into() {
                within(
                    format_args!("the number of workgroups in {name} of kernel {:?}", kernel.name),
                    count[axis],
                    limits[axis].into(),
                    "spread them over more dimensions, or loop in the kernel",
                )?;
            }
        }
        Ok(Size::Count(count.map(|count| count as u32)))
    }

    fn check_counts(&self, counts: &'a RawBuffer, number: Option<Number>) -> Result<Size<'a>> {
        let problem = match number {
            Some(given) if given != Number::U32 => format!("it holds {given}"),
            _ if counts.bytes < Workgroups::BYTES => format!("it has {} bytes", counts.bytes),
            _ if !counts.skewed_offset().is_multiple_of(4) => "it starts within a word".into(),
            _ => return Ok(Size::From(counts)),
        };
        let rule = "the buffer of `workgroups_from` must begin with three u32";
        Err(self.kernel.refuse(format!("{rule}, and {problem}")))
    }
}

impl Compiled {
    /// The grid of its native code for `count` workgroups, which were asked for as `invocations`.
    #[inline]
    pub fn own_grid(&self, count: [u64; 3], invocations: Option<[u64; 3]>) -> [u64; 3] {
        match (&self.grid, self.workgroup_size) {
            (Some(grid), Some(size)) if !count.contains(&0) => {
                let whole = std::array::from_fn(|at| count[at].saturating_mul(size[at].into()));
                grid(invocations.filter(|_| self.wgsl.is_none()).unwrap_or(whole))
            }
            _ => count,
        }
    }
}
