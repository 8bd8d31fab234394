//! Real replicas: processes, sockets and files, driven through the commands and the client.

mod attestation;
mod enclave;
mod lies;
mod life;
mod orders;
mod quoting;
mod site;
mod storage;
mod trust;
