//! Kernels from CUDA C and PTX.

use tenure::{
    Error, KernelSource,
    cuda::{KernelSourceExt, Signature, compile_to_ptx},
};
use tenure_cuda_controls::Failure;

use crate::support::*;

const ADD_IN_C: &str = r#"
extern "C" __global__ void add(unsigned *x, size_t n, unsigned amount) {
    extern __shared__ unsigned tile[];
    size_t at = blockIdx.x * blockDim.x + threadIdx.x;
    tile[13000 + threadIdx.x] = amount * FACTOR;
    __syncthreads();
    if (at < n) x[at] += tile[13000 + (threadIdx.x + 1) % blockDim.x];
}"#;

const STORE: &str = "
.version 7.0
.target sm_50
.address_size 64
.visible .entry store(.param .u64 to) {
    .reg .b64 %to;
    ld.param.u64 %to, [to];
    st.u32 [%to], 42;
    ret;
}";

fn in_c(factor: u32, signature: Signature) -> KernelSource {
    let signature = signature.shared_bytes(60_000).option(format!("-DFACTOR={factor}"));
    unsafe { KernelSource::cuda_c(ADD_IN_C, signature) }
}

fn signature(name: &str, threads: u32) -> Signature {
    Signature::new(name, [threads, 1, 1]).writes::<u32>().length().value::<u32>()
}

pub fn ptx_of(wgsl: &str) -> String {
    compile_to_ptx(&KernelSource::wgsl(wgsl), 75).unwrap()
}

pub fn with_ptx(wgsl: &str, ptx: &str) -> KernelSource {
    KernelSource::wgsl(wgsl).with_variant(unsafe { KernelSource::ptx_of_wgsl(ptx) })
}

promises! {
    fn cuda_c_runs_alone_or_takes_over_from_wgsl(_) {
        let (device, queue) = open()?;
        check_adder(&queue, &device.kernel(in_c(1, signature("add", 2)))?)?;
        let kernel = device.kernel(KernelSource::wgsl(ADD).with_variant(in_c(3, signature("add", 4))))?;
        let x = queue.zeros(5)?;
        add(&queue, &kernel, &x, 2)?;
        assert_eq!(queue.read(&x).wait()?, [6; 5]);
        queue.launch(&kernel).bind(&x.view(..0)?).value(1u32).workgroups([1; 3]).submit()?.wait()?;
    }

    fn ptx_runs_and_what_is_not_ptx_is_refused(_) {
        let (device, queue) = open()?;
        let load = |text: &str| {
            device.kernel(unsafe { KernelSource::ptx(text, Signature::new("store", [1; 3]).writes::<u32>()) })
        };
        let x = queue.zeros::<u32>(1)?;
        queue.launch(&load(STORE)?).bind(&x).workgroups([1; 3]).submit()?;
        assert_eq!(queue.read(&x).wait()?, [42]);
        for text in ["", "\x7fELF .version 7.0", "store\0", &STORE.replace("sm_50", "sm_90")] {
            assert!(matches!(load(text), Err(Error::Compile { .. })), "{text}");
        }
        mentions(load(&STORE.replace("7.0", "99.1")).unwrap_err(), &["PTX 99.1", "CUDA 13.5"]);
    }

    fn a_signature_that_does_not_fit_is_refused(_) {
        let (device, _) = open()?;
        for (source, why) in [
            (in_c(1, signature("sub", 1)), "no kernel named \"sub\""),
            (in_c(1, signature("add", 2000)), "2000 threads"),
            (in_c(1, signature("add", 0)), "at least 1"),
            (in_c(1, signature("add", 1).value::<u8>()), "[8, 8, 4] bytes"),
            (in_c(1, Signature::new("add", [1; 3]).length()), "before any buffer"),
            (in_c(1, signature("add", 1).option("--nonsense")), "nonsense"),
        ] {
            mentions(device.kernel(source).unwrap_err(), &[why]);
        }
    }

    fn a_compile_error_has_its_line_and_column_and_no_escapes(_) {
        let (device, _) = open()?;
        let source = "__global__ void k() {\n\tint unused;  oops(); // \x1b[2J\n}";
        let error = device.kernel(unsafe { KernelSource::cuda_c(source, signature("k", 1)) }).unwrap_err();
        assert!(matches!(error, Error::Compile { position: Some((2, 15)), .. }), "{error}");
        assert!(error.to_string().contains("oops") && !error.to_string().contains('\x1b'));
    }

    fn machine_code_that_the_driver_refuses_is_replaced_by_ptx(stand_in) {
        let (device, queue) = open()?;
        stand_in.fail(Failure::nth(1).of("cuLibraryLoadData").with_error(209));
        check_adder(&queue, &adder(&device)?)?;
        assert_eq!(stand_in.calls().of("cuLibraryLoadData"), 2);
    }

    fn ptx_is_made_without_the_driver_and_that_of_other_wgsl_is_not_run(stand_in) {
        let other = ptx_of(&ADD.replace("+=", "-="));
        assert_eq!(stand_in.calls().total(), 0);
        let (device, queue) = open()?;
        check_adder(&queue, &device.kernel(with_ptx(ADD, &other))?)?;
    }

    fn as_many_bindings_as_the_limits_allow_can_be_launched(_) {
        let (device, queue) = open()?;
        let limits = device.info().capabilities.limits;
        let (storages, uniforms) = (limits.storage_bindings, limits.uniform_bindings);
        let (mut declarations, mut sum) = (String::new(), String::new());
        for at in 1..storages + uniforms {
            let space = if at < storages { "storage" } else { "uniform" };
            declarations += &format!("@group(0) @binding({at}) var<{space}> b{at}: array<vec4u, 16>;\n");
            sum += &format!(" + b{at}[15].w");
        }
        let kernel = device.kernel(KernelSource::wgsl(format!(
            "{declarations} @group(0) @binding(0) var<storage, read_write> sum: u32;
             @compute @workgroup_size(1) fn main() {{ sum = 0u{sum}; }}"
        )))?;
        let (sum, ones) = (queue.zeros::<u32>(1)?, queue.upload(&[1u32; 64])?);
        let launch = (1..storages).fold(queue.launch(&kernel).bind(&sum), |launch, _| launch.bind(&ones));
        (0..uniforms).fold(launch, |launch, _| launch.value([1u32; 64])).workgroups([1; 3]).submit()?;
        assert_eq!(queue.read(&sum).wait()?, [storages + uniforms - 1]);
    }
}
