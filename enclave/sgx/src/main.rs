//! The enclave's entry point. Build it with `make enclave`.

#![forbid(unsafe_code)]

#[cfg(target_env = "sgx")]
mod platform;
#[cfg(target_env = "sgx")]
mod sockets;

#[cfg(target_env = "sgx")]
fn main() {
    sockets::serve(&sealtrail_comc::Enclave::new(platform::Sgx));
}

#[cfg(not(target_env = "sgx"))]
fn main() -> std::process::ExitCode {
    eprintln!("This program runs only as an enclave: build it with `make enclave`.");
    std::process::ExitCode::from(2)
}
