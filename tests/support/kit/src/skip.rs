use std::io::Write;

/// Says that a check did not run, and why. `make test` lists these at its end.
pub fn skip(what_and_why: &str) {
    // Not `eprintln!`, which the harness hides when the test passes.
    let line = format!("SKIP: {what_and_why}\n");
    std::io::stderr().write_all(line.as_bytes()).expect("standard error is open");
}
