//! Kernels on the host: Rust closures, whose signatures declare their access, and WGSL.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytemuck::Pod;
use tenure_kernels::host::{self as wgsl, Bytes};

use crate::{
    Access, BackendKind, KernelSource,
    backend::{Code, Fault, NativeCode, Parameter, downcast},
};

impl KernelSource {
    /// A Rust closure as a kernel for the host backend.
    ///
    /// Its parameters say what it takes: `&[T]` is a buffer that it reads, `&mut [T]` one that it
    /// writes, and [`Value<T>`] a value. Launches are checked against them. It is called once for
    /// each launch, on its queue's thread. If it panics the device is lost, as a GPU is by a fault.
    ///
    /// ```
    /// # use tenure_core::{host::Value, *};
    /// let axpy = KernelSource::host("axpy", |x: &[f32], y: &mut [f32], Value(a): Value<f32>| {
    ///     y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
    /// });
    /// ```
    pub fn host<Signature, F: HostKernel<Signature>>(name: impl Into<String>, closure: F) -> Self {
        let closure: Closure = Arc::new(move |bindings| closure.call(bindings));
        let (parameters, payload) = (Some(F::parameters()), Arc::new(closure));
        let (backend, name) = (BackendKind::Host, name.into());
        NativeCode { backend, name, parameters, workgroup_size: None, payload }.into()
    }
}

/// A host kernel's parameter that is given with [`Launch::value`](crate::Launch::value).
#[derive(Clone, Copy, Debug)]
pub struct Value<T>(pub T);

/// A closure of up to twelve parameters, each `&[T]`, `&mut [T]` or [`Value<T>`].
pub trait HostKernel<Signature>: sealed::Call<Signature> + Send + Sync + 'static {}

impl<Signature, F: sealed::Call<Signature> + Send + Sync + 'static> HostKernel<Signature> for F {}

mod sealed {
    use super::{Bytes, Parameter};

    pub trait Call<Signature> {
        fn parameters() -> Vec<Parameter>;
        /// `None` if the bindings do not fit the parameters.
        fn call(&self, bindings: &mut [Bytes<'_>]) -> Option<()>;
    }

    pub trait FromBytes {
        type Borrowed<'a>;
        fn parameter() -> Parameter;
        fn borrow<'a>(bytes: &'a mut Bytes<'_>) -> Option<Self::Borrowed<'a>>;
    }
}

use sealed::FromBytes;

impl<T: Pod> FromBytes for &[T] {
    type Borrowed<'a> = &'a [T];

    fn parameter() -> Parameter {
        Parameter::buffer::<T>(Access::Read)
    }

    fn borrow<'a>(bytes: &'a mut Bytes<'_>) -> Option<&'a [T]> {
        match bytes {
            Bytes::Read(bytes) => bytemuck::try_cast_slice(bytes).ok(),
            Bytes::Write(bytes) => bytes.is_empty().then_some(&[]),
        }
    }
}

impl<T: Pod> FromBytes for &mut [T] {
    type Borrowed<'a> = &'a mut [T];

    fn parameter() -> Parameter {
        Parameter::buffer::<T>(Access::Write)
    }

    fn borrow<'a>(bytes: &'a mut Bytes<'_>) -> Option<&'a mut [T]> {
        match bytes {
            Bytes::Write([]) => Some(&mut []),
            Bytes::Write(bytes) => bytemuck::try_cast_slice_mut(bytes).ok(),
            Bytes::Read(_) => None,
        }
    }
}

impl<T: Pod> FromBytes for Value<T> {
    type Borrowed<'a> = Self;

    fn parameter() -> Parameter {
        Parameter::value::<T>()
    }

    fn borrow(bytes: &mut Bytes<'_>) -> Option<Self> {
        let Bytes::Read(bytes) = bytes else { return None };
        bytemuck::try_pod_read_unaligned(bytes.get(..size_of::<T>())?).ok().map(Value)
    }
}

/// Implements `Call` for closures of these parameters, and of each shorter list.
macro_rules! closures_of {
    () => { closures_of!(@one); };
    ($first:ident $($rest:ident)*) => {
        closures_of!(@one $first $($rest)*);
        closures_of!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        // The first bound lets the compiler infer the parameters, and the second gives them any lifetime.
        impl<Closure, $($parameter: FromBytes),*> sealed::Call<fn($($parameter),*)> for Closure
        where
            Closure: Fn($($parameter),*) + for<'a> Fn($($parameter::Borrowed<'a>),*),
        {
            fn parameters() -> Vec<Parameter> {
                vec![$($parameter::parameter()),*]
            }

            #[allow(non_snake_case, clippy::too_many_arguments)]
            fn call(&self, bindings: &mut [Bytes<'_>]) -> Option<()> {
                fn call<$($parameter),*>(closure: &impl Fn($($parameter),*), $($parameter: $parameter),*) {
                    closure($($parameter),*);
                }
                let [$($parameter),*] = bindings else { return None };
                call(self, $($parameter::borrow($parameter)?),*);
                Some(())
            }
        }
    };
}

closures_of!(A B C D E F G H I J K L);

type Closure = Arc<dyn Fn(&mut [Bytes<'_>]) -> Option<()> + Send + Sync>;

pub(super) struct Program {
    name: String,
    body: Body,
}

enum Body {
    Closure(Closure),
    Wgsl(wgsl::Program),
}

impl Program {
    pub fn new(code: Code<'_>) -> Result<Self, Fault> {
        let body = match (code.native, code.wgsl) {
            (None, Some(module)) => Body::Wgsl(wgsl::Program::new(module)?),
            (Some(closure), _) => Body::Closure(downcast::<Closure>(closure)?.clone()),
            (None, None) => return Err(Fault::Unsupported("a kernel with no code".into())),
        };
        Ok(Self { name: code.name.into(), body })
    }

    /// `Err` is why the kernel failed.
    pub fn run(&self, bindings: &mut [Bytes<'_>], workgroups: [u32; 3]) -> Result<(), String> {
        let ran = catch_unwind(AssertUnwindSafe(|| match &self.body {
            Body::Closure(closure) => {
                closure(bindings).ok_or_else(|| "its arguments do not fit".into())
            }
            Body::Wgsl(program) => program.run(bindings, workgroups).map_err(|error| error.message),
        }));
        let outcome = ran.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            Err(format!(
                "it panicked: {}",
                text.or(panic.downcast_ref().copied()).unwrap_or("with no message")
            ))
        });
        outcome.map_err(|why| format!("kernel {:?} failed: {why}", self.name))
    }
}
