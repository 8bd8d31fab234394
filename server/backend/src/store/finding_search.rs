//! Searching findings, one by one and in groups.

use std::ops::RangeInclusive;

use sealtrail_api::findings::FindingKind;
use serde::Serialize;
use utoipa::ToSchema;

use super::findings::{StoredFinding, with_ids};
use super::seal::Seal;
use super::{Db, Result, column};

/// In milliseconds, between two findings of one group.
const LONGEST_LULL: i64 = 600_000;

pub struct Search {
    /// Findings about the ledger as a whole belong to any part of the fleet.
    pub among: Option<Vec<i32>>,
    pub device: Option<i32>,
    pub is_open: Option<bool>,
    pub kind: Option<&'static str>,
    pub is_acknowledged: Option<bool>,
    pub is_explained: Option<bool>,
    pub opened: RangeInclusive<i64>,
    pub first_index: u32,
    pub last_index: u32,
    pub offset: i64,
    pub limit: i64,
}

/// A page with the open ones first, then the worst kind, then the newest; and how many match in all.
///
/// Call it in a snapshot, or a finding that is resolved meanwhile comes back among the open ones.
pub async fn page(db: &mut Db, seal: &Seal, search: &Search) -> Result<(Vec<StoredFinding>, i64)> {
    let query = sqlx::query!(
        r#"SELECT id, count(*) OVER () AS "total!" FROM findings
           WHERE last_index >= $1 AND first_index <= $2 AND ($3::integer IS NULL OR device = $3)
               AND ($4::boolean IS NULL OR $4 AND resolved IS NULL OR NOT $4 AND resolved IS NOT NULL)
               AND ($5::text IS NULL OR kind = $5) AND ($6::boolean IS NULL OR (acknowledged_by IS NOT NULL) = $6)
               AND ($9::integer[] IS NULL OR device IS NULL OR device = ANY($9))
               AND ($10::boolean IS NULL OR (explanation IS NOT NULL) = $10) AND opened BETWEEN $11 AND $12
           ORDER BY resolved IS NOT NULL, array_position(ARRAY['ledger_mismatch', 'fork', 'false_restart', 'tampered',
               'missing', 'lost_input', 'false_commitment', 'silent', 'possibly_lost'], kind), id DESC
           LIMIT $7 OFFSET $8"#,
        i64::from(search.first_index),
        i64::from(search.last_index),
        search.device,
        search.is_open,
        search.kind,
        search.is_acknowledged,
        search.limit,
        search.offset,
        search.among.as_deref(),
        search.is_explained,
        search.opened.start(),
        search.opened.end(),
    );
    let matches = query.fetch_all(&mut *db).await?;
    let page = with_ids(db, seal, &column(&matches, |row| row.id)).await?;
    Ok((page, matches.first().map_or(0, |row| row.total)))
}

/// Its kind and its times, added to the query, list its findings.
#[derive(Serialize, ToSchema)]
pub struct FindingGroup {
    #[schema(value_type = FindingKind)]
    kind: String,
    opened_from: i64,
    opened_to: i64,
    findings: i64,
    devices: i64,
    /// Those that all of its devices have.
    labels: Vec<String>,
}

pub async fn groups(db: &mut Db, search: &Search) -> Result<Vec<FindingGroup>> {
    let query = sqlx::query_as!(
        FindingGroup,
        r#"WITH chosen AS (
               SELECT kind, device, opened,
                   opened - lag(opened) OVER (PARTITION BY kind ORDER BY opened) > $13 AS follows_lull
               FROM findings
               WHERE last_index >= $1 AND first_index <= $2 AND ($3::integer IS NULL OR device = $3)
                   AND ($4::boolean IS NULL OR $4 AND resolved IS NULL OR NOT $4 AND resolved IS NOT NULL)
                   AND ($5::text IS NULL OR kind = $5) AND ($6::boolean IS NULL OR (acknowledged_by IS NOT NULL) = $6)
                   AND ($9::integer[] IS NULL OR device IS NULL OR device = ANY($9))
                   AND ($10::boolean IS NULL OR (explanation IS NOT NULL) = $10) AND opened BETWEEN $11 AND $12
           ), numbered AS (
               SELECT *, count(*) FILTER (WHERE follows_lull) OVER (PARTITION BY kind ORDER BY opened) burst FROM chosen
           ), grouped AS (
               SELECT kind, min(opened) first, max(opened) last, count(*) findings,
                   array_remove(array_agg(DISTINCT device), NULL) numbers
               FROM numbered GROUP BY kind, burst HAVING count(*) >= 5 ORDER BY 4 DESC, 2 DESC, 1 LIMIT $7 OFFSET $8
           )
           SELECT kind AS "kind!", first AS "opened_from!", last AS "opened_to!", findings AS "findings!",
               cardinality(numbers)::bigint AS "devices!",
               ARRAY(SELECT label FROM devices, unnest(labels) label WHERE number = ANY(numbers)
                   GROUP BY label HAVING count(*) = cardinality(numbers) ORDER BY label) AS "labels!"
           FROM grouped ORDER BY findings DESC, first DESC, kind"#,
        i64::from(search.first_index),
        i64::from(search.last_index),
        search.device,
        search.is_open,
        search.kind,
        search.is_acknowledged,
        search.limit,
        search.offset,
        search.among.as_deref(),
        search.is_explained,
        search.opened.start(),
        search.opened.end(),
        LONGEST_LULL,
    );
    query.fetch_all(db).await
}
