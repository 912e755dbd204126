//! The `unsee` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    unsee_cli::main(std::env::args_os().collect()).into()
}
