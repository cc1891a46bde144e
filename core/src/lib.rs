//! Tenure's model, tracker, pool, trace and host backend.
