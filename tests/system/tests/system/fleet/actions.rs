//! The record of who did what.

use sealtrail_stack::{Stack, wait_for};
use serde_json::{Value, json};

use super::{at_site, each, json_of, run, token};
use crate::http;

fn in_the_feed(stack: &Stack) -> Vec<Value> {
    let lines = run(stack, "tail --only action --no-follow --json").expect(0).text();
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["action"].take()).collect()
}

#[test]
fn reads_searches_refusals_and_failed_sign_ins_are_summed_up_and_reach_only_those_who_ask() {
    let stack = Stack::start();
    at_site(&stack, "pump", "leeds");
    let theirs = at_site(&stack, "valve", "york").id();
    let reader = token(&stack, "reader", "leeds");
    let get = |path: &str, token: &str| {
        http::call("GET", &format!("{}/api/v1/{path}", stack.env["SEALTRAIL_URL"]), Some(token), b"").status
    };
    for _ in 0..30 {
        assert_eq!(
            [get("entries?text=Smith", &reader), get("tokens", &reader), get("whoami", "st1_guess")],
            [200, 403, 401]
        );
    }
    assert_eq!(get(&format!("devices/{theirs}"), &reader), 404);
    run(&stack, &format!("cat pump --token {reader}")).expect(0);

    let sum = |action: &str| {
        let items = json_of(stack.run(&["actions", "--action", action, "--json"]), 0);
        let counts: Vec<_> = items.as_array().unwrap().iter().map(|item| item["count"].as_u64().unwrap()).collect();
        assert!(counts.len() <= 2, "{items}");
        (counts.iter().sum::<u64>(), each(&items, "actor")[0].to_owned(), each(&items, "detail").concat())
    };
    assert_eq!(["search", "refused request", "failed sign-in"].map(|action| sum(action).0), [30, 31, 30]);
    assert!(sum("refused request").2.contains(&theirs.to_string()));
    let (_, actor, detail) = sum("read entries");
    assert!(actor == "leeds-reader" && detail.starts_with("pump ("), "{actor} {detail}");
    let all = run(&stack, "actions").expect(0).text();
    assert!(!all.contains("Smith") && !all.contains("st1_"), "{all}");
    assert_eq!(each(&json_of(run(&stack, "actions VALVE --actor leeds-reader --json"), 0), "action"), crate::NONE);

    wait_for("the feed", || in_the_feed(&stack).iter().any(|it| it["action"] == "read entries").then_some(()));
    assert!(stack.events().iter().all(|event| event["type"] != "action"));
    // A collector that stops at an empty page must not stop at the actions.
    let mut one_by_one = Vec::new();
    let mut path = "/events?limit=1".to_owned();
    while let Ok(page) = stack.client.get_page::<Vec<Value>>(&path, &[])
        && !page.body.is_empty()
    {
        one_by_one.extend(page.body);
        path = page.next.unwrap();
    }
    assert_eq!(one_by_one, stack.events());
}

#[test]
fn an_action_that_is_changed_removed_or_planted_shows() {
    let stack = Stack::start();
    for site in ["leeds", "york", "hull"] {
        at_site(&stack, site, site);
    }
    let are_published = || (stack.sql("SELECT count(*) FROM actions WHERE position IS NULL") == "0").then_some(());
    wait_for("the feed", are_published);
    assert_eq!(json_of(run(&stack, "actions --check --json"), 0)["damaged"], json!([]));
    let damaged = || json_of(run(&stack, "actions --check --json"), 1)["damaged"].as_array().unwrap().len();

    stack.sql("DELETE FROM actions WHERE action = 'register device' AND detail LIKE 'leeds%'");
    assert_eq!(damaged(), 1);
    assert!(run(&stack, "tail --only finding --no-follow").expect(0).text().contains("changed or removed"));
    stack.sql("UPDATE actions SET actor = 'another' WHERE action = 'register device' AND detail LIKE 'hull%'");
    assert_eq!(damaged(), 2);
    stack.sql("INSERT INTO actions (time, token, actor, action, detail) VALUES (0, 1, 'another', 'export', '')");
    let mut stack = stack;
    stack.restart();
    assert_eq!(run(&stack, "actions --actor another").expect(1).text().matches("ALTERED").count(), 2);
}
