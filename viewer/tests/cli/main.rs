//! The `tenure` command, run as a user runs it.

mod bench;
mod devices;
mod diff;
mod drawing;
mod export;
mod outside;
mod pipes;
mod replay;
mod report;
mod run;
mod stacks;
mod stored;
mod timing;
mod translate;
mod watch;
