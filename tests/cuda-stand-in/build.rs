//! Links the library as the driver is linked.

fn main() {
    // NVRTC asks for this name, and must get the copy that is already loaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // Callers probe by opening and closing the library, whose threads and exit hook outlive that.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
