fn main() -> std::process::ExitCode {
    sealtrail_cli::host::main()
}
