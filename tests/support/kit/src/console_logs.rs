//! Made-up captures of a board's serial console, with the odd bytes that real ones hold.

/// A boot in colour, a binary log behind a boot loader's text, and a run of several epochs.
pub fn console_logs() -> [Vec<u8>; 3] {
    [coloured(90), binary(), coloured(1300)]
}

/// Escape sequences, empty lines, and lines that hold only the end of a colour.
fn coloured(lines: usize) -> Vec<u8> {
    let line = |number: usize| match number % 9 {
        0 => "\n".into(),
        4 => "\x1b[0m\n".into(),
        7 => format!("\x1b[0;33mW ({number}) radio: peers {}\x1b[0m\n", "[00:11] ".repeat(number % 40)),
        _ => format!("\x1b[0;32mI ({number}) boot: step {number} is done\x1b[0m\n"),
    };
    (0..lines).map(line).collect::<String>().into()
}

/// CR LF and a lone CR, runs of NUL, every value of a byte, and no newline at the end.
fn binary() -> Vec<u8> {
    let mut log = b"loader 1.0\r\n\r\nreset: power on\r\nprogress 10%\rprogress 99%\r\n".to_vec();
    for stride in [1, 7, 101, 255] {
        log.extend([0; 5]);
        log.extend((0..=u8::MAX).map(|byte| byte.wrapping_mul(stride)));
    }
    log.extend([0x81; 900]);
    log.extend(b"\r\0\x8c\x1f");
    log
}
