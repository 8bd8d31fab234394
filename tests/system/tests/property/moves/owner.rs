//! The database's owner, with triggers off. All of this test's SQL is in this file.

use std::ops::RangeInclusive;

use rand::seq::IteratorRandom;

use sealtrail_stack::LOOSEN;

use super::{Move, cover, harm};
use crate::history::World;
use crate::oracle;
use crate::trial::Trial;

pub const MOVES: &[Move] = &[
    harm("owner: delete entries", 3, delete_entries),
    harm("owner: cut the tail", 2, cut_tail),
    harm("owner: edit a payload", 2, edit_payload),
    harm("owner: move in another device's entries", 1, move_entries),
    harm("owner: garble a block", 2, garble_block),
    harm("owner: alter a signature in a block", 1, alter_signature),
    harm("owner: erase with no order", 2, erase),
    harm("owner: expire with no order", 2, expire),
    cover("owner: delete orders", 0.15, delete_orders),
    cover("owner: delete the verdicts of what is gone", 0.7, delete_orphans),
    cover("owner: call everything verified", 0.4, call_verified),
    cover("owner: lend an early leaf's number", 0.15, lend_leaf),
    cover("owner: delete stored receipts", 0.4, delete_receipts),
    cover("owner: correct the summary", 0.5, correct_summary),
    cover("owner: delete findings", 0.6, delete_findings),
];

/// Copies every table, whatever tables there are.
const SAVE: &str = r"
    SET session_replication_role = replica;
    SET synchronous_commit = off;
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    CREATE SCHEMA saved;
    CREATE TABLE saved.tables AS
        SELECT relname AS name, string_agg(quote_ident(attname), ', ') AS columns
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
            AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        GROUP BY relname;
    SELECT format('CREATE TABLE saved.%1$I AS SELECT %2$s FROM %1$I', name, columns) FROM saved.tables \gexec
    COMMIT";

/// It starts again after a deadlock with one of the backend's jobs.
const RESTORE: &str = "
    DO $$ DECLARE copy record; BEGIN LOOP BEGIN
        LOCK head IN EXCLUSIVE MODE;
        FOR copy IN TABLE saved.tables LOOP
            EXECUTE format('DELETE FROM %I', copy.name);
            EXECUTE format('INSERT INTO %1$I (%2$s) OVERRIDING SYSTEM VALUE TABLE saved.%1$I', copy.name, copy.columns);
        END LOOP;
        RETURN;
    EXCEPTION WHEN deadlock_detected THEN NULL;
    END; END LOOP; END $$";

pub fn save_database(world: &World) {
    world.database.run(SAVE);
}

pub fn restore_database(world: &World) {
    world.database.run(RESTORE);
}

/// An expression for the unit's key in the other tables.
fn number(trial: &Trial, unit: usize) -> String {
    format!("(SELECT number FROM devices WHERE id = '\\x{}')", trial.world.truth.units[unit].id)
}

fn ours(trial: &Trial) -> String {
    format!("device = {}", number(trial, trial.unit))
}

fn in_spot(trial: &Trial) -> String {
    format!("idx BETWEEN {} AND {}", trial.spot.start(), trial.spot.end())
}

/// Runs one statement, and says how many rows it changed if there were any.
fn change(trial: &Trial, statement: &str) -> Option<String> {
    let counted = format!("{LOOSEN} WITH changed AS ({statement} RETURNING 1) SELECT count(*) FROM changed");
    let rows = trial.world.database.run(&counted);
    (rows != "0").then(|| format!("{rows} rows"))
}

/// Runs a statement on the unit's blocks that reach into these indexes, and gives all of their indexes.
fn change_blocks(trial: &Trial, statement: &str, indexes: &RangeInclusive<u32>) -> Option<RangeInclusive<u32>> {
    let (first, last) = indexes.clone().into_inner();
    let ends = trial.world.database.run(&format!(
        "WITH changed AS ({statement} WHERE {} AND first <= {last} AND last >= {first} RETURNING first, last)
         SELECT min(first), max(last) FROM changed",
        ours(trial)
    ));
    let (first, last) = ends.split_once('|')?;
    Some(first.parse().ok()?..=last.parse().ok()?)
}

/// A block cannot be cut without the seal key, so it goes whole.
fn delete(trial: &mut Trial, indexes: RangeInclusive<u32>) -> Option<String> {
    let blocks = change_blocks(trial, "DELETE FROM blocks", &indexes);
    let (first, last) = indexes.clone().into_inner();
    let rows =
        change(trial, &format!("DELETE FROM loose_entries WHERE {} AND idx BETWEEN {first} AND {last}", ours(trial)));
    trial.attack.deleted.extend(blocks.clone().into_iter().chain([indexes]));
    blocks.map(|blocks| format!("the blocks of {blocks:?}")).or(rows)
}

fn delete_entries(trial: &mut Trial) -> Option<String> {
    delete(trial, trial.spot.clone())
}

fn cut_tail(trial: &mut Trial) -> Option<String> {
    delete(trial, *trial.spot.start()..=u32::MAX)
}

/// The entries go, and verdicts that look erased take their place.
fn erase(trial: &mut Trial) -> Option<String> {
    let rows = format!("FROM loose_entries WHERE {} AND {}", ours(trial), in_spot(trial));
    let verdicts = format!(
        "INSERT INTO loose_verdicts (device, idx, fingerprint, erased, verdict, cross_checked, position, received, e, s, seal)
         SELECT device, idx, fingerprint, true, 'verified', false, 0, 0, fingerprint || fingerprint, s, fingerprint {rows}
         ON CONFLICT (device, idx, fingerprint) DO UPDATE SET erased = true"
    );
    let count = change(trial, &verdicts)?;
    change(trial, &format!("UPDATE progress SET erased = erased + (SELECT count(*) {rows}) WHERE {}", ours(trial)));
    delete_entries(trial).and(Some(count))
}

/// With the cut of another device, if one has expired.
fn expire(trial: &mut Trial) -> Option<String> {
    let cut = (trial.spot.end() + 1).next_multiple_of(1024);
    let deleted = delete(trial, 0..=cut - 1)?;
    let expiry = "(SELECT expiry FROM devices ORDER BY expired_below DESC LIMIT 1)";
    let ours = number(trial, trial.unit);
    change(trial, &format!("UPDATE devices SET expired_below = {cut}, expiry = {expiry} WHERE number = {ours}"));
    Some(format!("below {cut}: {deleted}"))
}

/// A lying operator then tells what is left, which hides the holds.
fn delete_orders(trial: &mut Trial) -> Option<String> {
    let id = &trial.world.truth.units[trial.unit].id;
    let deleted = change(trial, &format!("DELETE FROM leaves WHERE substr(content, 2, 17) = '\\x06{id}'"))?;
    trial.attack.hides_holds = true;
    Some(deleted)
}

fn edit_payload(trial: &mut Trial) -> Option<String> {
    let index = *trial.spot.start();
    let line = hex::encode(oracle::line(trial.unit, index, "edited"));
    change(trial, &format!("UPDATE loose_entries SET payload = '\\x{line}' WHERE {} AND idx = {index}", ours(trial)))
}

fn garble_block(trial: &mut Trial) -> Option<String> {
    let column = ["lines", "signatures", "marks"].into_iter().choose(&mut trial.rng)?;
    let statement = format!("UPDATE blocks SET {column} = substr({column}, 1, length({column}) - 1)");
    change_blocks(trial, &statement, &trial.spot).map(|indexes| format!("{column} of {indexes:?}"))
}

fn alter_signature(trial: &mut Trial) -> Option<String> {
    let index = *trial.spot.start();
    let byte = format!("48 * ({index} - first)::integer + 20");
    let statement =
        format!("UPDATE blocks SET signatures = set_byte(signatures, {byte}, get_byte(signatures, {byte}) # 1)");
    change_blocks(trial, &statement, &(index..=index)).map(|_| format!("at {index}"))
}

fn another_name(trial: &mut Trial) -> Option<usize> {
    let truth = &trial.world.truth;
    let others = truth.registered().filter(|other| truth.units[*other].name != truth.units[trial.unit].name);
    others.choose(&mut trial.rng)
}

fn move_entries(trial: &mut Trial) -> Option<String> {
    let other = another_name(trial)?;
    let deleted = delete_entries(trial);
    let [to, from] = [trial.unit, other].map(|unit| number(trial, unit));
    change(trial, &format!("UPDATE loose_entries SET device = {to} WHERE device = {from} AND {}", in_spot(trial)))
        .or(deleted)
}

fn delete_orphans(trial: &mut Trial) -> Option<String> {
    let entries = "SELECT count(*) FROM loose_entries e WHERE e.device = runs.device AND idx BETWEEN first AND last";
    change(trial, &format!("DELETE FROM runs WHERE {} AND ({entries}) <= last - first", ours(trial)))
}

/// Turns each `tampered` round, and points a run at the row of its first entry, in case that was edited.
fn call_verified(trial: &mut Trial) -> Option<String> {
    let turned =
        format!("UPDATE loose_verdicts SET verdict = 'verified' WHERE {} AND verdict <> 'verified'", ours(trial));
    let pointed = format!(
        "UPDATE runs SET verdicts = overlay(verdicts PLACING e.fingerprint FROM 26)
         FROM (SELECT idx, (array_agg(fingerprint))[1] AS fingerprint FROM loose_entries
               WHERE {ours} GROUP BY 1 HAVING count(*) = 1) e
         WHERE {ours} AND first = e.idx AND substr(verdicts, 26, 16) <> e.fingerprint",
        ours = ours(trial)
    );
    [turned, pointed].map(|statement| change(trial, &statement)).into_iter().flatten().next()
}

fn lend_leaf(trial: &mut Trial) -> Option<String> {
    let leaves = |which| format!("(SELECT {which}(leaf) FROM runs WHERE {})", ours(trial));
    change(trial, &format!("UPDATE runs SET leaf = {} WHERE leaf = {}", leaves("min"), leaves("max")))
}

fn delete_receipts(trial: &mut Trial) -> Option<String> {
    change(trial, &format!("DELETE FROM archives WHERE {}", ours(trial)))
}

fn correct_summary(trial: &mut Trial) -> Option<String> {
    let counted = "SELECT count(*), 0, max(idx), max(idx) FROM (SELECT device, idx FROM loose_entries
        UNION SELECT device, generate_series(first, last) FROM blocks) entries WHERE entries.device = progress.device";
    let fields = "verified, tampered, highest_verified, highest_decided";
    change(trial, &format!("UPDATE progress SET ({fields}) = ({counted}) WHERE {}", ours(trial)))
}

fn delete_findings(trial: &mut Trial) -> Option<String> {
    change(trial, "DELETE FROM findings WHERE resolved IS NULL")
}
