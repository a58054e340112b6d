//! The `wakelog` program.

fn main() -> std::process::ExitCode {
    wakelog::main()
}
