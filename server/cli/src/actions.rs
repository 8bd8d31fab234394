//! `sealtrail actions`: the record of who did what.

use anyhow::Result;
use sealtrail_api::actions::{Action, ActionCheck, ActionPage, Positions};
use sealtrail_bundle::text::{grouped, time};
use sealtrail_client::{Client, ClientArgs};

use crate::devices::query;
use crate::report::{print_json, print_lines, print_table};
use crate::search::moment;
use crate::settings::now;
use crate::terminal;

const PAGE: usize = 1000;

#[derive(clap::Args)]
pub struct ActionsArgs {
    /// A part of the detail in either case, such as a device's name
    text: Option<String>,
    /// The name of a token or a person
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Such as export, search, "read entries", "refused request" or "failed sign-in"
    #[arg(long)]
    action: Option<String>,
    /// Such as 2h, yesterday or "2026-03-01 14:30" in UTC
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    since: Option<u64>,
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    until: Option<u64>,
    /// Stop after this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// In place of the list: check that no action was changed or removed in the database
    #[arg(long, conflicts_with_all = ["text", "actor", "action", "since", "until", "limit"])]
    check: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: ClientArgs,
}

/// 1 if it meets one that was altered.
pub fn run(args: &ActionsArgs) -> Result<u8> {
    let client = args.client.connect()?;
    if args.check {
        return check(&client, args.json);
    }
    let actions = list(args, &client)?;
    if let Some(action) = args.action.as_ref().filter(|_| actions.is_empty()) {
        terminal::say(format_args!("No action {action:?} matches. Without --action, the list shows their spellings."));
    }
    let is_altered = actions.iter().any(|action| action.altered);
    if args.json {
        print_json(&actions)?;
    } else {
        print_table(["TIME", "ACTOR", "ACTION", "COUNT", "DETAIL"], actions.into_iter().map(row))?;
    }
    if is_altered {
        terminal::say("Some of these were written or changed in the database, and not by a backend.");
    }
    Ok(is_altered.into())
}

fn list(args: &ActionsArgs, client: &Client) -> Result<Vec<Action>> {
    let most = args.limit.unwrap_or(usize::MAX);
    let mut actions = Vec::new();
    let mut before = Some(i64::MAX);
    while before.is_some() && actions.len() < most {
        let parameters = [
            before.map(|id| ("before", id.to_string())),
            Some(("limit", PAGE.min(most - actions.len()).to_string())),
            args.text.clone().map(|text| ("text", text)),
            args.actor.clone().map(|actor| ("actor", actor)),
            args.action.clone().map(|action| ("action", action)),
            args.since.map(|since| ("time_from", since.to_string())),
            args.until.map(|until| ("time_to", (until as i64 - 1).to_string())),
        ];
        let page: ActionPage = client.get("/actions", &query(parameters.iter().flatten()))?;
        actions.extend(page.actions);
        before = page.next;
    }
    Ok(actions)
}

fn row(Action { deed, altered, .. }: Action) -> [String; 5] {
    let when = if altered { "ALTERED".into() } else { time(deed.time.max(0) as u64) };
    [when, deed.actor, deed.action, deed.count.to_string(), deed.detail]
}

fn check(client: &Client, as_json: bool) -> Result<u8> {
    let mut all = ActionCheck { next: Some(0), ..ActionCheck::default() };
    while let Some(from) = all.next {
        let step: ActionCheck = client.get("/actions/check", &[("from", &from.to_string())])?;
        all.intact += step.intact;
        all.damaged.extend(step.damaged);
        all.next = step.next;
    }
    if as_json {
        print_json(&all)?;
    } else {
        let damage = |Positions { first, last }: &Positions| {
            format!("ALTERED    what stood at positions {first} to {last} of the feed was changed or removed")
        };
        print_lines(all.damaged.iter().map(damage).chain([format!("Intact     {} actions", grouped(all.intact))]));
    }
    Ok((!all.damaged.is_empty()).into())
}
