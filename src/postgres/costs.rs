//! Tells which of a session's responses cost something other than the server has.
//!
//! A response's cost can change while the response does not: with the prices, or with a neighbour that makes it
//! a rebuild of the cache. The server keeps one hash for the older responses, and one for each of the latest.

use crate::model::Digest;
use crate::query::usage::PricedResponse;

const LATEST: usize = 8;

/// How many responses are older, their hash, and then the hash of each other one.
pub(super) fn hashes(responses: &[PricedResponse]) -> Vec<u8> {
    let (older, latest) = responses.split_at(responses.len().saturating_sub(LATEST));
    let numbers = [older.len() as u64, hash_of(older)].into_iter().chain(latest.chunks(1).map(hash_of));
    numbers.flat_map(u64::to_le_bytes).collect()
}

/// The responses to send again, given the hashes of the last push. New ones are not among them.
pub(super) fn outdated<'a>(responses: &'a [PricedResponse], sent: Option<&[u8]>) -> Vec<&'a PricedResponse> {
    let mut sent = sent.unwrap_or_default().as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
    match sent.next().and_then(|count| responses.split_at_checked(count as usize)) {
        Some((older, latest)) if sent.next() == Some(hash_of(older)) => {
            latest.chunks(1).zip(sent).filter(|(one, hash)| hash_of(one) != *hash).flat_map(|(one, _)| one).collect()
        }
        _ => responses.iter().collect(),
    }
}

fn hash_of(responses: &[PricedResponse]) -> u64 {
    let add = |hash: Digest, PricedResponse { response, totals, context_tokens, rebuild, .. }: &PricedResponse| {
        // Rates that were inferred twice may differ in their last bits.
        let nanodollars = totals.cost_usd.map(|usd| (usd * 1e9 + 0.25) as i64);
        let numbers = [
            nanodollars,
            totals.basis().map(|basis| basis as i64),
            context_tokens.map(u64::cast_signed),
            rebuild.map(|rebuild| rebuild.cause as i64),
            rebuild.map(|rebuild| rebuild.tokens.cast_signed()),
        ];
        numbers.into_iter().fold(hash.and_digest(response.key), Digest::and_number)
    };
    responses.iter().fold(Digest::default(), add).0
}
