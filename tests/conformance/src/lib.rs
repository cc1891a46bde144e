//! One conformance suite for every Tenure backend.
