//! A list of devices, as spreadsheets and people save it.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use sealtrail_protocol::registration::check_name;
use unicode_normalization::UnicodeNormalization;

const HEADINGS: [&str; 4] = ["name", "names", "devicename", "device"];

const SPREADSHEET_ERRORS: [&str; 7] = ["#REF!", "#N/A", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"];

/// A row that is not blank: its line, and its cells without the empty ones at its end.
type Row = (u64, Vec<String>);

/// One device of a list.
#[derive(Debug)]
pub struct Item {
    pub line: u64,
    pub name: String,
    /// Its other cells that are not empty, each under its heading.
    pub cells: Vec<(String, String)>,
}

/// With a heading such as `name`, the rows below it, whatever stands above. Without one, the only column.
pub fn parse(bytes: &[u8]) -> Result<Vec<Item>> {
    // Spellings that look the same must be one name, or a list saved again would provision a second device.
    let text: String = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ").nfc().collect();
    let tables =
        [b',', b';', b'\t', b'|'].map(|delimiter| rows(&text, delimiter)).into_iter().collect::<Result<Vec<_>>>()?;
    // Under a wrong delimiter a heading is found only when it stands alone, and then the widest table is the true one.
    let headed = tables
        .iter()
        .filter_map(|rows| Some((rows, heading(rows)?)))
        .rev()
        .max_by_key(|(rows, (row, _))| rows[*row].1.len());
    let (headings, rows, column) = match headed {
        Some((rows, (row, column))) => (&rows[row].1[..], &rows[row + 1..], column),
        None => (&[][..], &tables[0][..], 0),
    };
    if let Some((line, _)) = rows.iter().find(|(_, cells)| headings.len() <= 1 && cells.len() > 1) {
        bail!("line {line} has several columns: head the one with the names `name`, and quote a name that has a comma");
    }
    if let Some((line, _)) = rows.iter().find(|(_, cells)| headed.is_none() && cells[0].contains([';', '\t'])) {
        bail!("line {line} seems to have several columns: head the one with the names `name`");
    }
    if let Some((line, _)) = rows.iter().find(|(_, cells)| ["# ", "//"].iter().any(|mark| cells[0].starts_with(mark))) {
        bail!("line {line} looks like a comment: delete it, or move it above a line with the heading `name`");
    }

    let items = rows.iter().map(|row| item(headings, column, row)).collect::<Result<Vec<_>>>()?;
    let mut lines = HashMap::new();
    for Item { line, name, .. } in &items {
        if let Some(first) = lines.insert(name, line) {
            bail!("line {line} repeats the name {name:?} of line {first}");
        }
    }
    let is_a_sum = |item: &&Item| {
        ["total", "totals", "grand total", "sum"]
            .contains(&item.name.to_lowercase().split(':').next().unwrap_or_default())
    };
    if let Some(Item { line, name, .. }) = items.last().filter(is_a_sum) {
        bail!("line {line}, {name:?}, looks like a spreadsheet's sum: delete it, or move it up if it is a device");
    }
    let (first, rest) = items.split_first().context("it holds no names")?;
    ensure!(
        headed.is_some() || !is_unlike(&first.name, &Vec::from_iter(rest.iter().map(|item| &item.name[..]))),
        "line {} is unlike the rest. If {:?} is a heading, change it to `name`. If it is a device, put a line `name` above it",
        first.line,
        first.name
    );
    Ok(items)
}

fn item(headings: &[String], column: usize, (line, cells): &Row) -> Result<Item> {
    let name = cells.get(column).filter(|name| !name.is_empty()).with_context(|| format!("line {line} has no name"))?;
    check_name(name).with_context(|| format!("line {line}"))?;
    ensure!(
        !name.contains("E+") || name.replace(',', ".").parse::<f64>().is_err(),
        "line {line} has the name {name:?}, which a spreadsheet has rounded: format that column as text"
    );
    ensure!(headings.get(column) != Some(name), "line {line} repeats the heading: delete it");
    if let Some(error) = cells.iter().find(|cell| SPREADSHEET_ERRORS.contains(&cell.as_str())) {
        bail!("line {line} holds {error}, a spreadsheet's error: mend that cell");
    }
    let others = cells.iter().enumerate().filter(|(place, cell)| *place != column && !cell.is_empty());
    let headed = |(place, cell): (usize, &String)| {
        let heading = headings.get(place).filter(|heading| !heading.is_empty());
        (heading.cloned().unwrap_or_else(|| format!("column {}", place + 1)), cell.clone())
    };
    Ok(Item { line: *line, name: name.clone(), cells: others.map(headed).collect() })
}

/// Whether the first row of a bare list may be a heading or a comment. A registration cannot be taken back.
fn is_unlike(first: &str, rest: &[&str]) -> bool {
    let differs = |has: &dyn Fn(&str) -> bool| !rest.is_empty() && !has(first) && rest.iter().all(|name| has(name));
    let start = |name: &str| String::from_iter(name.chars().take(2));
    differs(&|name| !name.starts_with('#'))
        || differs(&|name| name.contains(char::is_numeric))
        || rest.len() > 1
            && (differs(&|name| !name.contains([' ', ':'])) || differs(&|name| start(name) == start(rest[0])))
}

fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(rest.as_chunks().0.iter().map(|pair| unit(*pair))).collect::<Result<String, _>>().ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [b'P', b'K', 3, 4, ..] => bail!("it is a workbook: save it as \"CSV UTF-8\""),
        _ => str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}').into()),
    };
    text.context("it is not UTF-8, so its names cannot be read for certain: save it as \"CSV UTF-8\"")
}

fn rows(text: &str, delimiter: u8) -> Result<Vec<Row>> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut rows = Vec::new();
    let mut record = csv::StringRecord::new();
    while reader.read_record(&mut record)? {
        let mut cells: Vec<_> = record.iter().map(|cell| cell.trim().to_owned()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // The reader stands past the record's line end, and its own count misses blank lines before the record.
        let line =
            reader.position().line() - u64::from(text.as_bytes()[..reader.position().byte() as usize].ends_with(b"\n"));
        if cells.first().is_some_and(|first| !(rows.is_empty() && first.starts_with("sep="))) {
            rows.push((line, cells));
        }
    }
    Ok(rows)
}

/// The row and the column of the heading. In one row, `name` is preferred to `device`.
fn heading(rows: &[Row]) -> Option<(usize, usize)> {
    let is = |cell: &String, heading: &str| cell.replace([' ', '_', '-'], "").eq_ignore_ascii_case(heading);
    rows.iter().take(20).enumerate().find_map(|(row, (_, cells))| {
        HEADINGS.iter().find_map(|heading| cells.iter().position(|cell| is(cell, heading))).map(|column| (row, column))
    })
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn the_same_names_come_out_however_the_list_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}Serial\tName\r\n1\tpump 1\r\n2\tZähler\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let lists: [&[u8]; 7] = [
            "pump\u{a0}1\nZa\u{308}hler\n".as_bytes(),
            "pump 1\nZähler".as_bytes(),
            "\u{feff}name\r\n\"pump 1\"\r\n\r\n Zähler \r\n".as_bytes(),
            "Batch 7, March;;\n;;\nserial;Device Name;note\n1;pump 1;a, b\n2;Zähler;\n;;\n".as_bytes(),
            "sep=;\nname;site\rpump 1;north\rZähler;south\r".as_bytes(),
            "name,\npump 1,\nZähler,\n".as_bytes(),
            &utf16,
        ];
        for list in lists {
            let names: Vec<_> = parse(list).unwrap().into_iter().map(|item| item.name).collect();
            assert_eq!(names, ["pump 1", "Zähler"], "{}", String::from_utf8_lossy(list));
        }
    }

    #[test]
    fn a_list_that_could_be_misread_is_refused_by_its_line() {
        let refusals: [(&[u8], &str); 16] = [
            (b"name,site\np1,leeds\nname,site\np2,leeds\n", "line 3 repeats the heading"),
            (b"name,site\np1,#N/A\n", "line 2 holds #N/A"),
            (b"name\np1\nTotal: 1\n", "a spreadsheet's sum"),
            (b"name,price\nSN-1,5\nTotal,5\n", "line 3, \"Total\", looks like"),
            (b"name\n1.23457E+11\n", "a spreadsheet has rounded"),
            (b"Serial number\nSN-1\n", "change it to `name`"),
            (b"#exported 2026\nSN-1\n", "line 1 is unlike the rest"),
            (b"Batch 7\nA1B2\nC3D4\n", "line 1 is unlike the rest"),
            (b"Pumps\npump-north\npump-south\n", "line 1 is unlike the rest"),
            (b"name\nSN-1\n# spares\nSN-2\n", "line 3 looks like a comment"),
            (b"a\n\nb\na\n", "line 4 repeats the name \"a\" of line 1"),
            (b"1,pump\n", "line 1 has several columns"),
            (b"1;pump\n", "line 1 seems to have several columns"),
            (b"serial,name\n1,a\n2,", "line 3 has no name"),
            (b"Z\xe4hler\n", "not UTF-8"),
            (b"name\n", "no names"),
        ];
        for (list, expected) in refusals {
            let error = format!("{:#}", parse(list).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
