//! One buffer API for every GPU.
