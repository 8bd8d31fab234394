//! Compiles the C signer and its POSIX port.
use std::{fs, io, path::PathBuf};

const FOLDERS: [&str; 3] = ["../../device/core", "../../device/core/crypto", "../../device/ports/posix"];

fn main() -> io::Result<()> {
    let mut sources = Vec::from(["src/progress.c", "src/sizes.c"].map(PathBuf::from));
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={}", source.display()));
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        for file in fs::read_dir(folder)? {
            sources.extend(Some(file?.path()).filter(|path| path.extension().is_some_and(|end| end == "c")));
        }
    }
    sources.sort();
    cc::Build::new()
        .files(sources)
        .includes([FOLDERS[0], FOLDERS[2]])
        .define("SEALTRAIL_SCHEME", "0")
        .define("SEALTRAIL_MAX_SOURCE", "255")
        .define("SEALTRAIL_SELF_TEST", None)
        .std("c99")
        .opt_level(2)
        .compile("sealtrail");
    Ok(())
}
