//! The descriptions that the store's queries are compiled against.

use std::fs;

use sealtrail_stack::{Stack, repository};
use serde_json::Value;

#[test]
fn every_description_is_that_of_todays_schema() {
    let stack = Stack::start();
    let files: Vec<_> = fs::read_dir(repository().join("server/backend/.sqlx")).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let recorded: Value = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        let query = recorded["query"].as_str().unwrap();
        let columns = recorded["describe"]["columns"].as_array().unwrap();
        let names: Vec<_> = columns.iter().map(|column| column["name"].as_str().unwrap()).collect();
        let described = stack.sql(&format!("{query} \\gdesc"));
        let found: Vec<_> = described.lines().filter_map(|line| Some(line.split_once('|')?.0)).collect();
        assert_eq!(found, names, "run `make queries`: {query}");
    }
}
