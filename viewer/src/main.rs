//! The `tenure` command.

fn main() -> std::process::ExitCode {
    tenure_viewer::cli::main()
}
