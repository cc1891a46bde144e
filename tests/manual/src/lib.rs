//! The manual's Rust examples, as doctests. `tests/pages.rs` fails if a page that has one is not listed.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    tutorial: "docs/tutorial.md",

    browser: "docs/guides/browser.md",
    cuda: "docs/guides/cuda.md",
    drawing: "docs/guides/drawing.md",
    graphs: "docs/guides/graphs.md",
    holding: "docs/guides/holding.md",
    kernels: "docs/guides/kernels.md",
    migrating: "docs/guides/migrating.md",
    python: "docs/guides/python.md",
    sharing: "docs/guides/sharing.md",
    viewer: "docs/guides/viewer.md",

    backends: "docs/reference/backends.md",
    model: "docs/reference/model.md",
    opencl: "docs/reference/opencl.md",

    architecture: "docs/contributing/architecture.md",
    cuda_stand_in: "docs/contributing/cuda-stand-in.md",
}
