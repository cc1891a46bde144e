//! A sentence encoder: BERT, then the mean of its tokens, scaled to length one.

mod bert;
mod hub;
mod kernels;
mod weights;

pub use bert::Bert;
pub use hub::fetch_model;
