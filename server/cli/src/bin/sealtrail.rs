fn main() -> std::process::ExitCode {
    sealtrail_cli::commands::main()
}
