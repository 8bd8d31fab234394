fn main() {
    println!("cargo::rerun-if-changed=src/chip.c");
    cc::Build::new().file("src/chip.c").opt_level(2).compile("chip");
    println!("cargo::rustc-link-lib=simavr");
    println!("cargo::rustc-link-lib=elf");
}
